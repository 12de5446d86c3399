"""Hydrogen's `drumkit.xml`."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from drumsep.errors import DrumsepError
from drumsep.files.kit.folder import LAYERS, Entry, Folder

FILE_NAME = "drumkit.xml"


def read_entries(folder: Folder, source: str) -> list[Entry]:
    try:
        root = _parse(folder.read(source), folder)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise DrumsepError(
            f"{folder.root / source} cannot be read: {error}. Save the kit again in Hydrogen, "
            "or remove this file to go by the samples' names."
        ) from None
    entries = []
    for instrument in root.iterfind("instrumentList/instrument"):
        name, key = instrument.findtext("name", "").strip(), _number(instrument, "midiOutNote", -1)
        for layer in (
            instrument,
            *instrument.iterfind("layer"),
            *instrument.iterfind("instrumentComponent/layer"),
        ):
            written = layer.findtext("filename", "").strip()
            if written and "emptysample" not in written.lower():
                entry = folder.entry(source, written)
                entry.instrument, entry.keys = name, (int(key),) if 0 <= key < 128 else ()
                entry.velocity = _number(layer, "min", 0), _number(layer, "max", 1)
                entries.append(entry)
    return entries


def _parse(data: bytes, folder: Folder) -> Element:
    """The tree without namespaces. ElementTree's own parser cannot be stopped at an entity."""

    def refuse(name: str, *definition: object) -> None:
        raise ValueError(f"it defines the entity {name!r}")

    def start(tag: str, attributes: object) -> None:
        tag = tag.rpartition(":")[2]
        folder.spend(LAYERS, tag == "filename")
        builder.start(tag, {})

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(tag.rpartition(":")[2])
    parser.CharacterDataHandler = builder.data
    parser.Parse(data, True)
    return builder.close()


def _number(element: Element, tag: str, default: float) -> float:
    try:
        # Some versions wrote the decimal mark of the user's language.
        return float(element.findtext(tag, "").replace(",", "."))
    except ValueError:
        return default
