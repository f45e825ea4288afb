"""Names from a CSV or TOML file."""

import csv
import io
import tomllib
from collections.abc import Iterator, Mapping

from condorscope.model.directory import DirectoryEntry, EntryKind
from condorscope.sources.files.problems import FileProblem
from condorscope.sources.names.entries import KINDS, column_named, entry_of
from condorscope.sources.names.headers import Header, is_header

_HEADER = "kind,name,institution,latitude,longitude,field"
Found = Iterator[DirectoryEntry | FileProblem]


def _rows(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]


def _subject(values: Mapping[str, str]) -> tuple[EntryKind, str]:
    """Returns the kind and the name of what a row describes. Raises ValueError with the fix."""
    if values.get("kind"):
        if not (kind := KINDS.get(values["kind"].casefold())):
            raise ValueError(f"{values['kind']!r} is no kind; write site, project or institution")
        name = values.get("name") or values.get(kind)
    elif values.get("site") and values.get("project"):
        raise ValueError("it names a site and a project; give each a row")
    elif values.get("site") or values.get("project"):
        kind = EntryKind.SITE if values.get("site") else EntryKind.PROJECT
        name = values[kind]
    elif values.keys().isdisjoint(("name", "site", "project")):
        kind, name = EntryKind.INSTITUTION, values.get("institution")
    else:
        is_site, is_project = "latitude" in values, "field" in values or "lead" in values
        if values.get("name") and is_site == is_project:
            raise ValueError("it may be a site or a project; say which in a column `kind`")
        kind, name = EntryKind.SITE if is_site else EntryKind.PROJECT, values.get("name")
    if not name:
        raise ValueError("it has no name")
    return kind, name


def _row_entry(
    header: Header, cells: list[str], delimiter: str
) -> tuple[DirectoryEntry, str | None]:
    width = len(header.columns)
    if any(cells[width:]):
        raise ValueError(
            "it has more cells than the header; put quotes around a value with a comma"
        )
    padded = list(zip(header.columns, [*cells, *[""] * width], strict=False))
    for column, cell in padded:
        # A note may have several lines, unless they are the rows after it.
        is_note = column in (None, "description") and cell.count(delimiter) < width - 1
        if "\n" in cell and not is_note:
            raise ValueError("a value runs over several lines; look for a quote that is not closed")
    values = {column: cell for column, cell in padded if column}
    return entry_of(*_subject(values), values)


def parse_csv(text: str, file: str) -> Found:
    """Yields the entries and problems of a CSV file, with any usual delimiter."""
    try:
        tables = {delimiter: _rows(text, delimiter) for delimiter in ",;\t|"}
    except csv.Error as error:
        yield FileProblem(file, 1, f"it is not CSV ({error}); look for a quote that is not closed")
        return
    headed = (d for d, rows in tables.items() if any(is_header(cells, None) for _, cells in rows))
    if (delimiter := next(headed, None)) is None:
        yield FileProblem(
            file, 1, f"it has no header with two known headings; start it with one like {_HEADER}"
        )
        return
    header, rows = None, tables[delimiter]
    for place, (line, cells) in enumerate(rows):
        if is_header(cells, header):
            if header is None or header.headings != cells:
                header = Header.of(cells, (below for _, below in rows[place + 1 : place + 200]))
                yield from (FileProblem(file, line, remark) for remark in header.remarks())
        elif header and any(cell.strip("-: ") for cell in cells) and cells[0][:1] != "#":
            try:
                entry, fault = _row_entry(header, cells, delimiter)
            except ValueError as error:
                yield FileProblem(file, line, f"{error}. This row is left out")
            else:
                yield entry
                yield from [FileProblem(file, line, fault)] if fault else ()


def parse_toml(text: str, file: str) -> Found:
    """Yields the entries and problems of a TOML file of sites, projects and institutions."""
    try:
        content = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        yield FileProblem(file, 1, f"it is not valid TOML: {error}")
        return
    for section, tables in content.items():
        kind = KINDS.get(section.casefold())
        named = tables.items() if isinstance(tables, dict) else ()
        if isinstance(tables, list):
            named = {
                str(t.get("name", "")) if isinstance(t, dict) else "": t for t in tables
            }.items()
        if not kind or not isinstance(tables, dict | list):
            yield FileProblem(file, 1, f"`{section}` is none of sites, projects and institutions")
            continue
        for name, table in named:
            if not (name and isinstance(table, dict)):
                yield FileProblem(file, 1, f'write each of its {kind}s as [{kind}s."NAME"]')
                continue
            for key in (key for key in table if not column_named(key)):
                yield FileProblem(
                    file, 1, f"{name} has the unknown key `{key}`; quote a name with a dot"
                )
            values = {column_named(key) or "": str(value) for key, value in table.items()}
            entry, fault = entry_of(kind, str(name), values)
            yield entry
            yield from [FileProblem(file, 1, fault)] if fault else ()
