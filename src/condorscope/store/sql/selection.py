"""Answers a selection, over the stored jobs and any from the queues together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from condorscope.model.jobs.job import JOB_SCHEMA
from condorscope.model.tables import group_sums, kept
from condorscope.model.units.times import DAY
from condorscope.store.query import Order, Selection, Sum, column
from condorscope.store.sql.session import Session

_ALL_COLUMNS = ", ".join(JOB_SCHEMA.names)
_ROWS_PER_BATCH, _MOST_TESTS, _WORTH_COPYING = 20_000, 100, 50_000


def _order(order: Order) -> str:
    direction = "DESC" if order.descending else "ASC"
    first = () if order.field == "job_id" else (column(order.field),)
    return ", ".join(f"{c} {direction} NULLS LAST" for c in (*first, "cluster_id", "proc_id"))


class SqlSelection:
    """Answers for jobs' fields, on a session that has the tables `jobs` and `job_counts`."""

    def __init__(self, session: Session, selection: Selection, queued: pa.Table | None) -> None:
        self._session, self._selection = session, selection
        self._values: dict[str, object] = {}
        self.unread_jobs = 0
        self._queued = JOB_SCHEMA.empty_table() if queued is None else queued
        if len(self._queued) > _WORTH_COPYING:
            self._narrow_queued()
        self._equal = " AND ".join(["true", *map(self._one_of, selection.equal.items())])
        for name, bounds in selection.within.items():
            self._equal += self._between(*bounds, column(name))
        self._where = self._equal + self._between(selection.since, selection.until)
        self._register_queued()

    def _register_queued(self) -> None:
        """Makes the queued jobs known, each with a handle that is -1 - its place among them."""
        handles = pa.array(-1 - np.arange(len(self._queued)))
        self._session.register(
            queued=self._queued.select(JOB_SCHEMA.names).append_column("handle", handles)
        )

    def _narrow_queued(self) -> None:
        """Filters a long queue once, rather than in each query, if little of it is left to copy."""
        jobs = self._queued
        for name, values in self._selection.equal.items():
            is_wanted = pc.is_in(jobs[column(name)], pa.array(values, jobs[name].type))
            if pc.sum(is_wanted, min_count=0).as_py() <= _WORTH_COPYING:
                jobs = kept(jobs, is_wanted)
        self._queued = jobs

    def drop_queued(self, keys: pa.Array) -> None:
        """Leaves out the queued jobs with these `global_job_id`, since they are stored too."""
        is_stored = pc.is_in(self._queued["global_job_id"], keys)
        if pc.any(is_stored).as_py():
            self._queued = kept(self._queued, pc.invert(is_stored))
            self._register_queued()

    def _bound(self, value: object) -> str:
        """Makes a value a parameter, and returns its placeholder."""
        self._values[name := f"v{len(self._values):03}"] = value
        return f"${name}"

    def _one_of(self, wanted: tuple[str, Sequence[object]]) -> str:
        name = column(wanted[0])
        if len(wanted[1]) > _MOST_TESTS:
            return f"{name} IN (SELECT unnest({self._bound(list(wanted[1]))}))"
        tests = (
            f"{name} IS NULL" if v is None else f"{name} = {self._bound(v)}" for v in wanted[1]
        )
        return f"({' OR '.join(tests) or 'false'})"

    def _between(self, since: float | None, until: float | None, name: str = "finished_at") -> str:
        bounds = ((">=", since), ("<", until))
        return "".join(f" AND {name} {s} {self._bound(t)}" for s, t in bounds if t is not None)

    def _run(self, sql: str) -> Any:
        used = {name: value for name, value in self._values.items() if f"${name}" in sql}
        return self._session.connection.sql(sql, params=used)

    def _everything(self, columns: str) -> str:
        """Returns a subquery of the selected jobs, both stored and queued."""
        return (
            f"(SELECT {columns} FROM jobs WHERE {self._where} "
            f"UNION ALL SELECT {columns} FROM queued WHERE {self._equal})"
        )

    def _counted(self, keys: Sequence[str]) -> str:
        """Returns a subquery of these keys and `jobs`. Whole days come from `job_counts`."""
        selection, columns = self._selection, "".join(f"{column(key)}, " for key in keys)
        parts = [f"queued WHERE {self._equal}"]
        counted = []
        first = -math.inf if selection.since is None else math.ceil(selection.since / DAY)
        end = math.inf if selection.until is None else math.floor(selection.until / DAY)
        if (
            selection.constraint
            or first >= end
            or {*keys, *selection.equal, *selection.within} - set(COUNTED_BY)
        ):
            parts.append(f"jobs WHERE {self._where}")
        else:
            days = ""
            if selection.since is not None:
                days += f" AND day >= {first}"
                parts.append(f"jobs WHERE {self._where}{self._between(None, first * DAY)}")
            if selection.until is not None:
                days += f" AND day < {end}"
                parts.append(f"jobs WHERE {self._where}{self._between(end * DAY, None)}")
            counted = [f"SELECT {columns} jobs FROM job_counts WHERE {self._equal}{days}"]
        counted += (f"SELECT {columns} count(*) jobs FROM {part} GROUP BY ALL" for part in parts)
        return f"({' UNION ALL '.join(counted)})"

    def counts(self, keys: Sequence[str]) -> pa.Table:
        columns = "".join(f"{key}, " for key in keys)
        return self._run(
            f"SELECT {columns} sum(jobs)::BIGINT jobs FROM {self._counted(keys)} "
            "GROUP BY ALL HAVING sum(jobs) > 0"
        ).to_arrow_table()

    def counts_by_each(self, keys: Sequence[str]) -> dict[str, pa.Table]:
        if self._selection.constraint or {*self._selection.equal, *self._selection.within} - set(
            COUNTED_BY
        ):
            # Finding the jobs is the slow part, so it is done once.
            alone: Sequence[str] = ()
        else:
            alone = [key for key in keys if key not in COUNTED_BY]
        together = self.counts([key for key in keys if key not in alone])
        return {
            key: self.counts([key])
            if key in alone
            else group_sums(together, [key], ["jobs"]).drop_columns("count")
            for key in keys
        }

    def counts_since(self, times: Sequence[float]) -> list[int]:
        if not times:
            return []
        ((queued,),) = self._run(f"SELECT count(*) FROM queued WHERE {self._equal}").fetchall()
        counts = (f"count(*) FILTER (true{self._between(t, None)}) + {queued}" for t in times)
        within = self._where + self._between(min(times), None)
        return list(self._run(f"SELECT {', '.join(counts)} FROM jobs WHERE {within}").fetchall()[0])

    def sums(self, keys: Sequence[str], sums: Mapping[str, Sum]) -> pa.Table:
        terms = [*map(column, keys), "count(*) AS jobs"]
        for name, part in sums.items():
            known = [f"{column(f)} IS NOT NULL" for f in (*part.fields, *part.only_with)]
            known += (f"{column(field)} > 0" for field in part.positive)
            total = f"{part.function}({' * '.join(part.fields) or 1})"
            terms.append(f'{total} FILTER ({" AND ".join(known)})::DOUBLE AS "{name}"')
        everything = self._everything(_ALL_COLUMNS)
        return self._run(
            f"SELECT {', '.join(terms)} FROM {everything} GROUP BY ALL"
        ).to_arrow_table()

    def fields(self, names: Sequence[str], limit: int) -> pa.Table:
        return self._run(
            f"FROM {self._everything(', '.join(map(column, names)))} LIMIT {limit}"
        ).to_arrow_table()

    def _sorted(self, relation: str, order: Order) -> str:
        # A job in the queue finishes later than any that has.
        queued_first = f"outcome IS NULL {'DESC' if order.descending else 'ASC'}, "
        first = queued_first if order.field == "finished_at" else ""
        return f"FROM {relation} ORDER BY {first}{_order(order)}, global_job_id"

    def queued_places(self, top: str = "") -> NDArray[np.int64]:
        """Returns the places of the selected jobs among the queued ones."""
        places = self._run(f"SELECT -1 - handle AS place FROM queued WHERE {self._equal} {top}")
        return np.asarray(places.to_arrow_table()["place"])

    def _with_queued(self, handle: str, stored: str, queued: str) -> str:
        return (
            f"(SELECT {_ALL_COLUMNS}, {handle} FROM jobs WHERE {stored} "
            f"UNION ALL SELECT {_ALL_COLUMNS}, handle FROM {queued})"
        )

    def page_with_handles(self, order: Order, limit: int, offset: int, handle: str) -> pa.Table:
        """Returns one page of the jobs, sorted by a field. `handle` is one more stored column."""
        # Sorting only what decides the order spares reading the other columns of every job.
        top = f"ORDER BY {_order(order)}, global_job_id LIMIT {offset + limit}"
        rows = self._run(f"SELECT rowid FROM jobs WHERE {self._where} {top}").fetchall()
        ids = ", ".join(str(row[0]) for row in rows) or "-1"
        is_first = np.zeros(len(self._queued), np.bool_)
        is_first[self.queued_places(top)] = True
        first = kept(self._queued.select(JOB_SCHEMA.names), pa.chunked_array([is_first]))
        handles = pa.array(-1 - np.flatnonzero(is_first))
        self._session.register(first_queued=first.append_column("handle", handles))
        # With a plain list, DuckDB would unpack every column of the rows around each one.
        both = self._with_queued(handle, f"rowid IN (SELECT unnest([{ids}]))", "first_queued")
        return self._run(
            f"{self._sorted(both, order)} LIMIT {limit} OFFSET {offset}"
        ).to_arrow_table()

    def sorted_with_handles(
        self, order: Order, limit: int | None, handle: str
    ) -> Iterator[pa.Table]:
        """Yields all jobs in parts, as `page_with_handles` returns some."""
        sql = self._sorted(
            self._with_queued(handle, self._where, f"queued WHERE {self._equal}"), order
        )
        sql += "" if limit is None else f" LIMIT {limit}"
        return map(pa.table, self._run(sql).to_arrow_reader(_ROWS_PER_BATCH))


# Counts by these come from `job_counts`, which has far fewer rows than `jobs`.
COUNTED_BY = ("pool", "schedd", "owner", "project", "role", "status", "outcome")
