"""Give each of a kit's samples its piece, from the user's map, its names, its number and its neighbours."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from drumsep.drums.pieces import PIECE_OF_NOTE, Piece
from drumsep.files.kit.folder import Entry
from drumsep.files.names import Named, Strength, identify, words

SKIPPED_BY_MAP = "skipped by the kit's map"
UNLISTED = "not listed in the kit's description"
UNRECOGNISED = "no piece in its name"

_AMBIGUOUS: dict[str, tuple[tuple[Piece | None, set[str]], ...]] = {
    # Each meaning with the neighbours that speak for it. Failing those, the first that the kit lacks.
    "hc": ((Piece.CLAP, set()), (Piece.HIHAT_CLOSED, {"ho", "hp"}), (Piece.CONGA, {"lc", "mc"})),
    "cb": ((Piece.COWBELL, set()), (Piece.CRASH, set())),
    "ohl": ((Piece.HIHAT_OPEN, set()), (None, {"ohr"})),
}
_GM_NUMBER = re.compile(r"(?:note|key|midi|gm)?[\W_]*([0-9]{1,3})(?![0-9])", re.I)
_UNUSUAL = {
    *("roll", "flam", "drag", "buzz", "choke", "choked", "mute", "muted", "brush", "mallet", "ghost", "off"),
    *("rim", "rimshot", "edge", "semi", "half", "swish", "splash", "china", "bell", "reverse", "rev", "fx"),
    *("loop", "bpm", "fill", "room", "amb", "bottom", "vibraslap", "whistle", "agogo", "fingersnap"),
}
_LOUDNESS = {
    **dict.fromkeys(("softest", "pp", "ghost"), 0.1),
    **dict.fromkeys(("soft", "quiet", "light", "p", "mp"), 0.3),
    **dict.fromkeys(("med", "medium", "mf"), 0.6),
    **dict.fromkeys(("hard", "loud", "f"), 0.8),
    **dict.fromkeys(("hardest", "ff", "accent"), 1.0),
}
_TYPICAL_LOUDNESS = 0.75


def assign(entries: Sequence[Entry], overrides: Mapping[str, int | None], kit_name: str) -> None:
    """Set `piece`, `reason` and `guessed`."""
    _recognise([entry for entry in entries if entry.reason != UNLISTED], kit_name)
    for pattern, note in overrides.items():
        for entry in entries:
            if not entry.missing and matches(entry, pattern):
                entry.piece, entry.guessed = PIECE_OF_NOTE[note] if note else None, False
                entry.reason = f"mapped by {pattern!r}" if note else SKIPPED_BY_MAP


def _recognise(entries: Sequence[Entry], kit_name: str) -> None:
    named = _names(entries)
    groups = defaultdict(list)
    for entry, name in zip(entries, named, strict=True):
        if not entry.source and (number := _GM_NUMBER.match(posixpath.basename(entry.file))):
            entry.keys = (int(number[1]),)
        groups[entry.source or posixpath.dirname(entry.file)].append((entry, name))
    for group in groups.values():
        trusted = _keys_are_general_midi(group)
        for entry, name in group:
            if not entry.missing:
                _decide(entry, name, trusted)
    _settle_abbreviations(entries, named)
    if not any(entry.piece for entry in entries) and (name := identify(words(kit_name))):
        for entry in entries:
            if not entry.missing and name.strength > Strength.HINT:
                entry.piece, entry.reason, entry.guessed = name.piece, "the kit's own name", True


def matches(entry: Entry, pattern: str) -> bool:
    """Whether a name or wildcard pattern fits a sample's path, one of its folders or its instrument."""
    pattern = pattern.replace("\\", "/").removeprefix("./").rstrip("/").casefold()
    file = entry.file.casefold()
    stem = posixpath.splitext(file)[0]
    names = [file, stem, posixpath.dirname(file), posixpath.basename(stem), *file.split("/")]
    return any(
        name == pattern or fnmatchcase(name, pattern)
        for name in (*names, entry.instrument.casefold())
        if name
    )


def _path_words(entry: Entry) -> list[tuple[str, ...]]:
    """The words of the file's name, then of each folder outwards."""
    return [words(part) for part in reversed(posixpath.splitext(entry.file)[0].split("/"))]


def _names(entries: Sequence[Entry]) -> list[Named | None]:
    paths = [_path_words(entry) for entry in entries]

    def without(skipped: int) -> list[Named | None]:
        return [
            identify(words(entry.instrument)) or identify(file[skipped:], folders)
            for entry, (file, *folders) in zip(entries, paths, strict=True)
        ]

    # Words that start every name, as in "Crash Test Kick", are the kit's if the rest names several pieces.
    shared = posixpath.commonprefix([file for file, *_ in paths])
    if shared and (title := identify(shared)):
        names = without(len(shared))
        if (
            len({name.piece.stem for name in names if name and name.strength >= max(title.strength - 1, 2)})
            > 1
        ):
            return names
    return without(0)


def _key_pieces(entry: Entry) -> list[Piece]:
    return [PIECE_OF_NOTE[key] for key in entry.keys if key in PIECE_OF_NOTE]


def _keys_are_general_midi(group: Sequence[tuple[Entry, Named | None]]) -> bool:
    """Not if they count files, are all the same placeholder, or mostly contradict the names."""
    keys = {entry.keys[0] for entry, _ in group if entry.keys}
    described = bool(group[0][0].source)
    if not keys or (min(keys) < 21 and not described) or (keys == {60} and described):
        return False
    votes = {
        (entry.keys, any(piece.stem == name.piece.stem for piece in _key_pieces(entry)))
        for entry, name in group
        if entry.keys and name and name.strength > Strength.HINT
    }
    return 2 * sum(agrees for _, agrees in votes) >= len(votes)


def _decide(entry: Entry, name: Named | None, trust_keys: bool) -> None:
    keyed = _key_pieces(entry) if trust_keys else []
    if name and name.piece not in keyed and keyed:
        related = [piece for piece in keyed if piece.stem == name.piece.stem]
        # An SFZ key is what a player obeys. Other numbers only fill in what a name leaves open.
        if entry.source.lower().endswith(".sfz") or name.strength == Strength.HINT:
            name, keyed = None, related or keyed
        elif related and not name.exact and not entry.source:
            name, keyed = None, related
    if name:
        entry.piece, entry.reason = name.piece, f"{name.word!r} in its name"
        entry.guessed = name.strength == Strength.HINT and name.piece not in keyed
    elif keyed:
        entry.piece = keyed[0]
        entry.reason = f"note {next(key for key in entry.keys if PIECE_OF_NOTE.get(key) == keyed[0])}"
    else:
        entry.reason = UNRECOGNISED


def _settle_abbreviations(entries: Sequence[Entry], named: Sequence[Named | None]) -> None:
    present = {entry.piece for entry in entries if not entry.guessed}
    neighbours = {word for entry in entries for word in words(entry.file)}
    for entry, name in zip(entries, named, strict=True):
        if entry.guessed and name and (meanings := _AMBIGUOUS.get(name.word)):
            backed = [piece for piece, signs in meanings if signs & neighbours]
            lacking = [piece for piece, _ in meanings if piece and piece not in present]
            entry.piece = [*backed, *lacking, meanings[0][0]][0]
            if entry.piece is None:
                entry.reason = "taken for an overhead microphone"


def typicality(entry: Entry) -> tuple[bool, int, float]:
    """A sort key that puts a plain stroke of medium to hard strength first."""
    found = {word for part in (words(entry.instrument), *_path_words(entry)) for word in part}
    if entry.velocity and entry.velocity[1] - entry.velocity[0] < 0.99:
        low, high = entry.velocity
    else:
        low = high = max((_LOUDNESS[word] for word in found & _LOUDNESS.keys()), default=_TYPICAL_LOUDNESS)
    return entry.guessed, len(found & _UNUSUAL), max(0, low - _TYPICAL_LOUDNESS, _TYPICAL_LOUDNESS - high)
