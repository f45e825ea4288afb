"""How `condor_adstash` names and types a job's attributes, since dashboards are built on that."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

LEFT_OUT, KEYWORD = "left_out", "keyword"
# Its own fields, which are in no ad.
DERIVED = ("RecordTime", "ScheddName", "StartdSlot", "StartdName", "Status", "Universe")
STATUSES = dict(
    enumerate(["Unexpanded", "Idle", "Running", "Removed", "Completed", "Held", "Error"])
)
UNIVERSES = {1: "Standard", 5: "Vanilla", 7: "Scheduler", 8: "MPI", 9: "Grid", 10: "Java"}
UNIVERSES |= {11: "Parallel", 12: "Local"}
_BY_PATTERN = (
    (re.compile(r"(.*)(Date)"), "date"),
    (re.compile(r"(.*)(Provisioned)"), "long"),
    (re.compile(r"(Request)([A-Za-df-z].*)"), "long"),
    (re.compile(r"(want|has|is)([a-z_].*)", re.IGNORECASE), "boolean"),
)


@cache
def known_fields() -> dict[str, tuple[str, str]]:
    """Returns the spelling and the type of each field that adstash lists, by lower-case name."""
    groups = tomllib.loads(files(__package__).joinpath("adstash_fields.toml").read_text())
    return {name.lower(): (name, kind) for kind, names in groups.items() for name in names.split()}


@lru_cache(maxsize=16384)
def field_of(attribute: str) -> tuple[str, str]:
    """Returns the name and the type under which adstash would index an attribute."""
    if known := known_fields().get(attribute.lower()):
        return known
    for pattern, kind in _BY_PATTERN:
        if parts := pattern.fullmatch(attribute):
            return parts[1].capitalize() + parts[2].capitalize(), kind
    return attribute.lower(), KEYWORD
