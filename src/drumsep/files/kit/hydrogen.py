"""Hydrogen's `drumkit.xml`."""

from xml.etree import ElementTree

from drumsep.errors import DrumsepError
from drumsep.files.kit.folder import Entry, Folder
from drumsep.files.safe import read_file
from drumsep.limits import MAX_DESCRIPTION_BYTES

FILE_NAME = "drumkit.xml"


class _WithoutEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, public_id: str | None, system_id: str | None) -> None:
        raise ValueError("it has a DOCTYPE, which could define entities")


def read_entries(folder: Folder, source: str) -> list[Entry]:
    path = folder.root / source
    data = read_file(path, MAX_DESCRIPTION_BYTES)
    try:
        root = ElementTree.fromstring(data, ElementTree.XMLParser(target=_WithoutEntities()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DrumsepError(
            f"{path} cannot be read: {error}. Save the kit again in Hydrogen, "
            "or remove this file to go by names."
        ) from None
    entries = []
    for instrument in root.iterfind("{*}instrumentList/{*}instrument"):
        key = _number(instrument, "midiOutNote", -1)
        layers = [
            instrument,
            *instrument.iterfind("{*}layer"),
            *instrument.iterfind("{*}instrumentComponent/{*}layer"),
        ]
        for layer in layers:
            written = (layer.findtext("{*}filename") or "").strip()
            if written and "emptysample" not in written.lower():
                entry = folder.entry(source, written)
                entry.instrument = (instrument.findtext("{*}name") or "").strip()
                entry.keys = (int(key),) if 0 <= key < 128 else ()
                entry.velocity = _number(layer, "min", 0), _number(layer, "max", 1)
                entries.append(entry)
    return entries


def _number(element: ElementTree.Element, tag: str, default: float) -> float:
    try:
        return float((element.findtext("{*}" + tag) or "").replace(",", "."))
    except ValueError:
        return default
