"""Results as Arrow tables and pandas frames."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from datetime import datetime
from functools import cached_property
from importlib.util import find_spec
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import pyarrow as pa

from condorscope.analysis.machines.listing import MachineList
from condorscope.analysis.pool.completeness import HistoryCompleteness
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.stats.result import Stats
from condorscope.model.ads.values import JsonValue, Values, value_column, value_of
from condorscope.model.errors import Unavailable, UsageError
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table, with_dates
from condorscope.outputs.value_columns import as_type, kinds_in, type_for

# The list that each result is mostly about.
_MAIN_ROWS = {
    "CheckAnswer": "problems",
    "FailureReport": "groups",
    "BatchList": "batches",
    "JobReport": "attempts",
    "MachineList": "machines",
    "UsageReport": "rows",
    "WasteReport": "users",
    "WhyAnswer": "clauses",
    "Workflow": "nodes",
    "WorkflowList": "workflows",
}
# `bool` comes before `int`, of which it is a subclass.
_SCALARS = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    datetime: pa.timestamp("s", "UTC"),
}


@dataclass(frozen=True)
class JobList:
    """The jobs that a search found. Iterate over it for `Job` objects, or take it as a table."""

    # None where jobs are known to be missing. `found` then counts the rest, whatever the limit.
    total: int | None
    found: int
    # False for a data folder with no server running, which has finished jobs only.
    includes_queues: bool
    missing: list[SourceStatus]
    history: HistoryCompleteness
    # Only the viewer's own jobs were searched.
    only_own: bool
    _table: pa.Table = field(repr=False)

    @cached_property
    def jobs(self) -> list[Job]:
        return from_table(Job, self._table)

    @cached_property
    def values(self) -> dict[str, list[JsonValue]]:
        """For each attribute or expression that was asked for, its value in each job."""
        return {name: Values.from_arrow(column).to_json() for name, column in self._value_columns()}

    def _value_columns(self) -> Iterator[tuple[str, pa.ChunkedArray]]:
        for name in self._table.column_names:
            if name.startswith(value_column("")):
                yield name.removeprefix(value_column("")), self._table[name]

    def __iter__(self) -> Iterator[Job]:
        return iter(self.jobs)

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: int) -> Job:
        return self.jobs[index]

    def to_arrow(self) -> pa.Table:
        """Returns a column for each field of `Job`, with times as UTC timestamps, and `values`."""
        table = with_dates(Job, self._table)
        for name, column in self._value_columns():
            table = table.append_column(name, as_type(column, type_for(kinds_in(column))))
        return table

    def to_pandas(self) -> Any:
        """Returns the table as a pandas DataFrame. Raises ImportError if pandas is absent."""
        return to_pandas(self)


def _without_none(hint: Any) -> Any:
    arms = [arm for arm in get_args(hint) if arm is not NoneType]
    return arms[0] if get_origin(hint) in (Union, UnionType) and len(arms) == 1 else hint


def _arrow_type(hint: Any) -> pa.DataType | None:
    """The Arrow type of a field, or None if only its values can tell."""
    hint = _without_none(hint)
    origin, arms = get_origin(hint), get_args(hint)
    if origin is list:
        item = _arrow_type(arms[0])
        return None if item is None else pa.list_(item)
    if origin in (dict, Mapping):
        key, item = map(_arrow_type, arms)
        return None if key is None or item is None else pa.map_(key, item)
    scalars = _SCALARS.items() if isinstance(hint, type) else ()
    return next((arrow for kind, arrow in scalars if issubclass(hint, kind)), None)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value


def _columns(kind: type, rows: list[Any], prefix: str = "") -> Iterator[tuple[str, pa.Array]]:
    hints = get_type_hints(kind)
    for name in (each.name for each in fields(kind)):
        values, hint = [getattr(row, name) for row in rows], hints[name]
        if isinstance(hint, type) and is_dataclass(hint):
            yield from _columns(hint, values, f"{prefix}{name}.")
        else:
            yield prefix + name, pa.array(list(map(_plain, values)), _arrow_type(hint))


def _of_one_type(values: Iterable[JsonValue]) -> pa.Array:
    column = pa.chunked_array([Values.listed(list(map(value_of, values))).to_arrow()])
    return as_type(column, type_for(kinds_in(column)))


def _stats_table(stats: Stats) -> pa.Table:
    """A column for each key and each measure, named as it was asked for."""
    columns = {
        name: _of_one_type(row.key[n] for row in stats.rows) for n, name in enumerate(stats.by)
    }
    if stats.per:
        columns["period"] = pa.array([row.period for row in stats.rows], _SCALARS[datetime])
    for place, name in enumerate(("from", "below") if stats.histogram else ()):
        columns[name] = pa.array([row.bin and row.bin[place] for row in stats.rows], pa.float64())
    for name in (measure.name for measure in stats.measures):
        values = pa.array([row.figures[name].value for row in stats.rows], pa.float64())
        columns[name] = values.cast(pa.int64()) if name == stats.of else values
    return pa.table(columns)


def _row_types(result: object) -> dict[str, type]:
    """The fields of a result that are lists of rows, each with the class of its rows."""
    hints = get_type_hints(type(result)) if is_dataclass(result) else {}
    hints = {name: _without_none(hint) for name, hint in hints.items()}
    items = {name: get_args(hint)[0] for name, hint in hints.items() if get_origin(hint) is list}
    return {
        name: item for name, item in items.items() if isinstance(item, type) and is_dataclass(item)
    }


def to_arrow(result: object, rows: str | None = None) -> pa.Table:
    """Returns a result's main list as a table, or the list that `rows` names.

    An object within a row gives columns such as `job.owner`. Unknown is null.
    """
    if isinstance(result, JobList) and rows in (None, "jobs"):
        return result.to_arrow()
    if isinstance(result, Stats) and rows in (None, "rows"):
        return _stats_table(result)
    kinds, kind = _row_types(result), type(result).__name__
    if (name := rows or _MAIN_ROWS.get(kind, "")) not in kinds:
        choice = (
            f"Name one of these as `rows`: {', '.join(kinds)}." if kinds else "Pass a whole result."
        )
        raise UsageError(f"{kind} has no {f'list {rows}' if rows else 'main list'}. {choice}")
    if (listed := getattr(result, name)) is None:
        raise Unavailable(f"In this answer, {name} is unknown or hidden from you.")
    values = result.values.items() if isinstance(result, MachineList) and name == "machines" else ()
    return pa.table(
        dict(_columns(kinds[name], listed)) | {n: _of_one_type(own) for n, own in values}
    )


def to_pandas(result: object, rows: str | None = None) -> Any:
    """Does what `to_arrow` does, and returns a DataFrame. Raises ImportError without pandas."""
    if find_spec("pandas") is None:
        raise ImportError("This needs pandas. Run `pip install pandas`, or use to_arrow instead.")
    return to_arrow(result, rows).to_pandas(maps_as_pydicts="strict")
