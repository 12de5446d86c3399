"""Build the validation songs: `tune` to develop the model on, and `heldout` to check it with.

    python -m benchmarks.validation DATA OUT

Needs the real data, FluidSynth with a General MIDI soundfont, and Hydrogen's extra kits; on Debian,
`apt install fluidsynth fluid-soundfont-gm hydrogen-drumkits`. The two sets share no kit, performance or
recording, and only different passages of one arrangement.
"""

import argparse
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import effects
from benchmarks.band import arrangement, singer
from benchmarks.drummer import Sounds, balanced, hydrogen_sounds, perform, playable, summed
from benchmarks.scores import ideal_share
from benchmarks.songs import RATE, Song, generator, read_hits, read_song, roughened, write_song
from drumsep.drums.pieces import Piece

SECONDS = 20.0
SOUNDFONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")
HYDROGEN_KITS = Path("/usr/share/hydrogen/data/drumkits")

_PIECES = (
    *(Piece.KICK, Piece.SNARE, Piece.STICK, Piece.TOM_LOW, Piece.TOM_MID, Piece.TOM_HIGH),
    *(Piece.HIHAT_CLOSED, Piece.HIHAT_PEDAL, Piece.HIHAT_OPEN, Piece.CRASH, Piece.RIDE, Piece.RIDE_BELL),
)
_MILLO = "Kick,Snare Rock,Stick,Tom Low,Tom Mid,Tom Hi,Closed HH,Pedal HH,Open HH,Crash,Ride Jazz,"
KITS = {
    "forzee": (
        "ForzeeStereo",
        "Kick,Snare (,Rim Click,Tom Low,Tom Mid,Tom High,Hi-Hat Closed,Hi-Hat Pedal,Hi-Hat Open,Crash (,"
        "Ride (,Ride Bell",
    ),
    "colombo": (
        "ColomboAcousticDrumkit",
        "BassDrum,Snare1,Stick,Tom Low,Tom Mid,Tom Hi,Closed HH,Pedal HH,Open HH,crash16,ride-crash,ride-cup",
    ),
    "millo2": ("Millo_MultiLayered2", _MILLO),
    "millo3": ("Millo_MultiLayered3", _MILLO),
    "pacific": (
        "BJA_Pacific",
        "BassDrum,Snare,,Floor Tom,Tom,,Hi Hat Closed,,Hi Hat Opened,Crash Left,Ride 2,Ride Bell",
    ),
    "pearl": (
        "The Black Pearl 1.0",
        "Pearl Kick,Pearl Snare,Pearl Side,Pearl Tom Floor,Pearl Tom 2,Pearl Tom 1,Sabian Hat Closed,"
        "Sabian Hat Pedal,Sabian Hat Open,Sabian Crash,Paiste Ride,Paiste Bell",
    ),
    "empire": ("ElectricEmpireKit", "Kick Power,Snare 1,Click,Drum 1,Drum 2,,Hat Closed Bs,,Hat Op Dirty,,,"),
    "electro": ("HardElectro1", "Kick 1,Snare,,Zap 1,,,Closed HH 1,Closed HH 2,Open HH,,,"),
    "audiophob": ("Audiophob", _MILLO),
    "varibreaks": (
        "VariBreaks",
        ",".join(f"VariBreaks {name}" for name in ("Kick 1", "Snare 1", "Snare 3", "Tom Low", "Tom Mid"))
        + ",VariBreaks Tom Hi,VariBreaks Hat 1 Cl,VariBreaks Hat 1 Pd,VariBreaks Hat 1 Op,,,",
    ),
}
"""A kit's folder, and its instruments in the order of `_PIECES`."""
_MACHINES = {"empire", "electro", "audiophob", "varibreaks"}
_ARRANGEMENTS = {"rolling": "keep_on_rolling", "snow": "midnight_snow_run", "theme": "tttheme2"}
_PERFORMANCES = {
    "rock": ("*rock_135*", 135, 4),
    "funk": ("*funk_96*", 96, 4),
    "jazz": ("*jazz_200*", 200, 3),
    "hiphop": ("*hiphop_92*", 92, 4),
    "samba": ("*samba_93*", 93, 4),
    "sixeight": ("*rock_70*", 70, 4),
}
"""An e-kit file, its tempo, and the grid steps in a beat."""


@dataclass(frozen=True)
class Recipe:
    drums: str
    """A real song, or a kit."""
    part: str
    """For a kit: an e-kit performance, or "own" for the arrangement's drum track."""
    band: str
    """A real song, or an arrangement."""
    level_db: float
    extras: str = ""
    """Any of vocal, room, hall, mastered, mp3 and mono."""
    start_s: float = 0.0

    @property
    def name(self) -> str:
        kind = "machine" if self.drums in _MACHINES else "acoustic" if self.drums in KITS else "real"
        words = [kind, self.drums, self.part, "over", self.band, *self.extras.split()]
        return "-".join(filter(None, words)) + "-quiet" * (self.level_db < -10)


SETS = {
    "tune": (
        Recipe("80srock", "", "grunge", -5, "vocal room"),
        Recipe("hendrix-stereo", "", "rolling", -4, "hall", 24),
        Recipe("grunge", "", "hendrix-stereo", -6, "mp3"),
        Recipe("speedmetal", "", "80srock", -12, "mono"),
        Recipe("forzee", "own", "rolling", -5, "vocal hall", 48),
        Recipe("forzee", "funk", "grunge", -4, "room mastered"),
        Recipe("colombo", "own", "snow", -7, "room mp3", 64),
        Recipe("colombo", "rock", "speedmetal", -6, "vocal"),
        Recipe("millo2", "jazz", "snow", -8, "hall", 90),
        Recipe("millo3", "own", "rolling", -13, "vocal room", 100),
        Recipe("empire", "own", "snow", -3, "vocal mastered", 100),
        Recipe("audiophob", "funk", "hendrix-stereo", -5, "room mp3", 40),
    ),
    "heldout": (
        Recipe("beatles", "", "punk", -5, "vocal room"),
        Recipe("reggae-stereo", "", "theme", -4, "hall", 12),
        Recipe("punk", "", "reggae-stereo", -6, "mp3"),
        Recipe("punk", "", "beatles", -12, "mono"),
        Recipe("pacific", "own", "theme", -5, "vocal hall", 36),
        Recipe("pacific", "hiphop", "punk", -4, "room mastered"),
        Recipe("pearl", "own", "rolling", -7, "room mp3", 160),
        Recipe("pearl", "sixeight", "beatles", -6, "vocal"),
        Recipe("pacific", "samba", "reggae-stereo", -8, "hall"),
        Recipe("pearl", "own", "theme", -13, "vocal room", 60),
        Recipe("electro", "own", "theme", -3, "vocal mastered", 22),
        Recipe("varibreaks", "hiphop", "reggae-stereo", -5, "room mp3", 16),
    ),
}


def available(data: Path, soundfont: Path = SOUNDFONT, kits: Path = HYDROGEN_KITS) -> bool:
    folders = [data / "midi/ekit", data / "midi/songs", *(kits / folder for folder, _ in KITS.values())]
    return bool(shutil.which("fluidsynth")) and soundfont.is_file() and all(map(Path.is_dir, folders))


def build_set(
    name: str, data: Path, out: Path, soundfont: Path = SOUNDFONT, kits: Path = HYDROGEN_KITS
) -> None:
    for recipe in SETS[name]:
        rng = generator(recipe.name)
        song = _with_drums(recipe, _band(recipe, data, soundfont, rng), data, kits, rng)
        write_song(_produced(song, recipe, rng), out)


def kit_sounds(kit: str, kits: Path = HYDROGEN_KITS) -> Sounds:
    folder, names = KITS[kit]
    instruments = {piece: name for piece, name in zip(_PIECES, names.split(","), strict=True) if name}
    return hydrogen_sounds(kits / folder, instruments)


def _band(recipe: Recipe, data: Path, soundfont: Path, rng: np.random.Generator) -> np.ndarray:
    if recipe.band in _ARRANGEMENTS:
        return arrangement(_arrangement_file(recipe, data), soundfont, recipe.start_s, SECONDS, rng)
    band = read_song(data / "songs" / recipe.band).background
    return effects.panned(effects.looped(band, round(SECONDS * RATE)), rng.uniform(-0.2, 0.2))


def _arrangement_file(recipe: Recipe, data: Path) -> Path:
    return data / "midi/songs" / f"{_ARRANGEMENTS[recipe.band]}.mid"


def _with_drums(recipe: Recipe, band: np.ndarray, data: Path, kits: Path, rng: np.random.Generator) -> Song:
    if recipe.drums not in KITS:
        real = read_song(data / "songs" / recipe.drums).head(SECONDS)
        drums = effects.fitted(effects.panned(real.drums, 0), band.shape[1])
        return Song(recipe.name, drums, band, real.exact, real.rough)
    if recipe.part == "own":
        # Arrangements are quantised already, and change their tempo.
        file, start_s, step_s = _arrangement_file(recipe, data), recipe.start_s, 0.001
    else:
        pattern, bpm, steps = _PERFORMANCES[recipe.part]
        file, step_s = next((data / "midi/ekit").glob(pattern)), 60 / bpm / steps
        start_s = step_s * (round(recipe.start_s / step_s) - 1)
    sounds = balanced(kit_sounds(recipe.drums, kits), stereo=True)
    written = playable(read_hits(file).shifted(-start_s).between(0, SECONDS), sounds)
    hits, human = written, None if recipe.drums in _MACHINES else rng
    if human and recipe.part == "own":
        loose_s = (written.time_s + rng.normal(0, 0.007, len(written))).clip(0)
        velocity = (written.velocity * rng.uniform(0.75, 1, len(written))).clip(1)
        hits = written.of(loose_s, written.note, velocity)
    drums = summed(perform(hits, sounds, band.shape[1], human))
    return Song(recipe.name, drums, band, hits, roughened(written, step_s, rng))


def _produced(song: Song, recipe: Recipe, rng: np.random.Generator) -> Song:
    drums, band, extras = song.drums, song.background, recipe.extras.split()
    if "vocal" in extras:
        voice = effects.panned(singer(SECONDS, rng.uniform(0.4, 0.6), rng), rng.uniform(-0.1, 0.1))
        band = band + effects.at_level(effects.reverberant(voice, 1.5, -12, rng), band, -2)
    for space, decay_s, drums_db, band_db in (("room", 0.6, -11, -12), ("hall", 1.7, -10, -8)):
        if space in extras:
            drums = effects.reverberant(drums, decay_s, drums_db, rng)
            band = effects.reverberant(band, decay_s, band_db, rng)
    if "mono" in extras:
        drums, band = drums.mean(axis=0, keepdims=True), band.mean(axis=0, keepdims=True)
    drums = effects.at_level(drums, band, recipe.level_db)
    if "mastered" in extras:
        gain = effects.mastering_gain(drums + band, RATE)
        drums, band = gain * drums, gain * band
    if "mp3" in extras:
        # Only the mixture is coded. Each stem takes the coding error where it is the louder one.
        mix = effects.mp3_coded(drums + band)
        drums = drums + ideal_share(mix - drums - band, drums, band)
        band = mix - drums
    return Song(song.name, drums, band, song.exact, song.rough)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the real data, laid out as data/README.md says")
    parser.add_argument("out", type=Path)
    parser.add_argument("--soundfont", type=Path, default=SOUNDFONT)
    parser.add_argument("--kits", type=Path, default=HYDROGEN_KITS, help="the folder of Hydrogen's kits")
    args = parser.parse_args()
    if not available(args.data, args.soundfont, args.kits):
        parser.error("FluidSynth, the soundfont, Hydrogen's kits or the data's MIDI files are missing")
    for name in SETS:
        build_set(name, args.data, args.out / name, args.soundfont, args.kits)


if __name__ == "__main__":
    main()
