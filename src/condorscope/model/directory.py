"""What sites, institutions and projects are called, and where they are."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from enum import StrEnum


class EntryKind(StrEnum):
    """What a directory entry describes."""

    SITE = "site"
    PROJECT = "project"
    INSTITUTION = "institution"


@dataclass(frozen=True)
class DirectoryEntry:
    """What an admin's name files say of one site, project or institution."""

    kind: EntryKind
    # As ads give it.
    name: str
    # What it is shown as. Entries with one label are counted as one.
    label: str | None = None
    institution: str | None = None
    description: str | None = None
    lead: str | None = None
    field: str | None = None
    latitude: float | None = None
    longitude: float | None = None


def _filled(entry: DirectoryEntry, fallback: DirectoryEntry | None) -> DirectoryEntry:
    if fallback is None:
        return entry
    unset = (each.name for each in fields(DirectoryEntry) if getattr(entry, each.name) is None)
    return replace(entry, **{name: getattr(fallback, name) for name in unset})


class Directory:
    """Looks up entries by name, in any letter case. A later one overrides, field by field."""

    def __init__(
        self, entries: Iterable[DirectoryEntry] = (), problems: Iterable[str] = ()
    ) -> None:
        self.problems = list(problems)
        self._named: dict[tuple[EntryKind, str], DirectoryEntry] = {}
        for entry in entries:
            key = entry.kind, entry.name.casefold()
            self._named[key] = _filled(entry, self._named.get(key))
        self._labelled: dict[tuple[EntryKind, str], DirectoryEntry] = {}
        for entry in sorted(self._named.values(), key=lambda entry: entry.label is not None):
            label = self._label(entry)
            key = entry.kind, label.casefold()
            self._labelled[key] = _filled(self._labelled.get(key, entry), entry)
            self._labelled[key] = replace(self._labelled[key], name=label, label=None)

    def _label(self, entry: DirectoryEntry) -> str:
        """Returns the name to show.

        A resource is labelled with its site, which may have a label.
        """
        labelled = self._named.get((entry.kind, (entry.label or "").casefold()))
        return (labelled.label or labelled.name) if labelled else entry.label or entry.name

    def find(self, kind: EntryKind, name: str) -> DirectoryEntry:
        """Returns the entry for a name in ads, renamed to its label.

        An unknown name gets a bare one.
        """
        entry = self._named.get((kind, name.casefold()))
        label = self._label(entry) if entry else name
        return self._labelled.get((kind, label.casefold())) or DirectoryEntry(kind, name)

    def institution_of(self, entry: DirectoryEntry) -> str | None:
        """Returns the name under which an entry's institution is shown."""
        return entry.institution and self.find(EntryKind.INSTITUTION, entry.institution).name
