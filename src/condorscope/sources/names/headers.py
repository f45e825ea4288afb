"""The header of a sheet of names: which row it is, and what each of its columns is read as."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from condorscope.sources.names.entries import KINDS, column_named, column_resembling, preference_of

_SUBJECTS = ("name", "site", "project", "institution")
_MOST_NAMED = 8


@dataclass(frozen=True)
class Header:
    """Each heading as it is written, and its column. That of an unused heading is None."""

    headings: list[str]
    columns: list[str | None]

    @classmethod
    def of(cls, headings: list[str], rows: Iterable[list[str]]) -> "Header":
        """Reads a header, given some of the rows below it."""
        columns = [None if heading[:1] == "#" else column_named(heading) for heading in headings]
        for column in filter(None, set(columns)):
            rivals = [n for n, each in enumerate(columns) if each == column]
            for n in sorted(rivals, key=lambda n: preference_of(headings[n]))[1:]:
                columns[n] = None
        if "kind" in columns and not {"site", "project"}.isdisjoint(columns):
            # Beside "Site", a column "Type" may hold something else, such as "Tier-2".
            n = columns.index("kind")
            if not any(row[n].casefold() in KINDS for row in rows if row[n:]):
                columns[n] = None
        return cls(headings, columns)

    def remarks(self) -> Iterator[str]:
        """Names the headings whose columns are not read."""
        pairs = zip(self.headings, self.columns, strict=True)
        others = []
        for heading in (h for h, column in pairs if h and not column and h[0] != "#"):
            if (meant := column_resembling(heading)) and meant not in (*self.columns, "kind"):
                yield f"the column {heading!r} is not read. Did you mean `{meant}`?"
            else:
                others.append(repr(heading))
        if others:
            more = f" and {len(others) - _MOST_NAMED} more" if others[_MOST_NAMED:] else ""
            yield (
                f"these columns are not read: {', '.join(others[:_MOST_NAMED])}{more}. The known "
                "ones are kind, name, site, project, label, institution, latitude, longitude, "
                "lead, field and description. Put # before a heading to pass it over in silence"
            )


def is_header(cells: list[str], present: Header | None) -> bool:
    """Tells whether a row is a header. `present` is the one above it, if there is one."""
    known = set(filter(None, map(column_named, cells)))
    if len(known) < 2 or known.isdisjoint(_SUBJECTS):
        return False
    # A row such as site,Lat,,,4,5 also has two known words, so a later header needs more.
    is_mostly_known = len(known) > 2 or 2 * len(known) >= sum(map(bool, cells))
    return present is None or present.headings == cells or is_mostly_known
