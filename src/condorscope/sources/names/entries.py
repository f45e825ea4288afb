"""Makes a directory entry from column names and values as people write them."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from condorscope.model.directory import DirectoryEntry, EntryKind

# Where a sheet has two headings for one column, the earlier spelling is the one that is read.
_SPELLINGS = {
    "kind": "kind type",
    "name": "name",
    "site": "site sitename resource resourcename",
    "project": "project projectname",
    "label": "label displayname shownas",
    "institution": "institution institutionname organization organisation facility contributor",
    "description": "description",
    "lead": "lead pi piname principalinvestigator",
    "field": "field fieldofscience",
    "latitude": "latitude lat",
    "longitude": "longitude lon long lng",
}
_COLUMNS = {spelling: name for name, known in _SPELLINGS.items() for spelling in known.split()}
KINDS = {word: kind for kind in EntryKind for word in (kind.value, f"{kind}s")}
TEXTS = ("label", "institution", "description", "lead", "field")
_NO_VALUE = ("", "-", "n/a", "na", "#n/a", "null", "none", "unknown", "\N{EN DASH}", "\N{EM DASH}")
_DEGREES = re.compile(r"([-+]?[0-9]{0,3}[.,]?[0-9]+(?:e[-+]?[0-9]{1,2})?) *°? *([nsew]?)")


def _spelling(heading: str) -> str:
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", heading.casefold())


def column_named(heading: str) -> str | None:
    """Returns the column that a heading means, such as `latitude` for `Lat (°)`."""
    return _COLUMNS.get(_spelling(heading))


def preference_of(heading: str) -> int:
    """Ranks a known heading. Of two for one column, that with the lower rank is read."""
    return list(_COLUMNS).index(_spelling(heading))


def column_resembling(heading: str) -> str | None:
    """Returns the column that an unknown heading may be a slip for."""
    near = get_close_matches(_spelling(heading), _COLUMNS, n=1, cutoff=0.8)
    return _COLUMNS[near[0]] if near else None


def _degrees(written: str, name: str, most: int, sides: str) -> float | None:
    text = written.lower().replace("\N{MINUS SIGN}", "-").lstrip("'")
    if text in _NO_VALUE:
        return None
    found = _DEGREES.fullmatch(text)
    value = float(found[1].replace(",", ".")) if found else 0
    if not found or abs(value) > most or (found[2] and (found[2] not in sides or value < 0)):
        raise ValueError(f"{written!r} is not a {name}; write degrees, such as -43.07")
    return -value if found[2] == sides[1] else value


def entry_of(
    kind: EntryKind, name: str, values: Mapping[str, str]
) -> tuple[DirectoryEntry, str | None]:
    """Returns the entry, and what is wrong with its coordinates. Bad coordinates are left out."""
    texts = {key: " ".join(values.get(key, "").split()) for key in TEXTS}
    known = [None if texts[key].lower() in _NO_VALUE else texts[key] for key in TEXTS]
    label, institution, description, lead, field = known
    fault, latitude, longitude = None, None, None
    try:
        north = _degrees(values.get("latitude", "").strip(), "latitude", 90, "ns")
        east = _degrees(values.get("longitude", "").strip(), "longitude", 180, "ew")
        if (north is None) != (east is None):
            raise ValueError("give both a latitude and a longitude")
        # Topology writes 0, 0 for a place that nobody looked up.
        latitude, longitude = (north, east) if north or east else (None, None)
    except ValueError as error:
        fault = f"{error}. {name} is left off the map"
    return DirectoryEntry(
        kind, name, label, institution, description, lead, field, latitude, longitude
    ), fault
