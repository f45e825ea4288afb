"""Names from a checkout of OSG's Topology: topology/INSTITUTION/SITE/, and projects/."""

from pathlib import Path

import yaml

from condorscope.model.directory import DirectoryEntry, EntryKind
from condorscope.sources.files.problems import FileProblem
from condorscope.sources.names.entries import column_named, entry_of
from condorscope.sources.names.tables import Found

# It makes every value a string, and no object.
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def topology_files(checkout: Path) -> list[Path]:
    """Lists a checkout's files of sites, resources and projects, in the order to read them."""
    sites = checkout.glob("topology/*/*/*.yaml")
    own = (path for path in sites if not path.stem.endswith("_downtime"))
    projects = (path for path in checkout.glob("projects/*.yaml") if path.name[0] != "_")
    # A resource comes first, so that a site of the same name overrides it.
    return sorted([*own, *projects], key=lambda path: (path.name == "SITE.yaml", path))


def parse_topology(text: str, path: Path, is_project: bool) -> Found:
    """Yields the entries and problems of one of a checkout's YAML files."""
    try:
        content = yaml.load(text, _Loader) or {}
        values = {column_named(k) or "": v for k, v in content.items() if isinstance(v, str)}
    except (yaml.YAMLError, AttributeError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        yield FileProblem(str(path), line, "it is not a YAML mapping, and is left out")
        return
    site, institution = path.parent.name, path.parent.parent.name
    if is_project or path.name == "SITE.yaml":
        values |= {} if is_project else {"institution": institution, "label": site}
        kind, name = (EntryKind.PROJECT, path.stem) if is_project else (EntryKind.SITE, site)
        entry, fault = entry_of(kind, name, values)
        yield entry
        yield from [FileProblem(str(path), 1, fault)] if fault else ()
    elif isinstance(resources := content.get("Resources"), dict):
        # Glideins give a resource's name, or its group's.
        yield from (
            DirectoryEntry(EntryKind.SITE, name, site, institution)
            for name in (path.stem, *resources)
        )
