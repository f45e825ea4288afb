"""When and where jobs held cores: a row for each attempt, cut at midnight UTC.

A job's own ad fixes how long it ran in all. Epoch records only say where that time belongs.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from condorscope.model.ads.columns import Column, table_of, when
from condorscope.model.ads.texts import as_indices
from condorscope.model.units.times import DAY
from condorscope.model.vocabulary import Role

DIMENSIONS = ("place", "project", "owner")
# A job counts once: where and when its last attempt ends.
COUNTS = ("jobs", "untimed_jobs")
AMOUNTS = (
    *("core_seconds", "gpu_seconds", "wasted_core_seconds", "estimated_core_seconds"),
    *("measured_core_seconds", "busy_core_seconds"),
)
MEASURES = (*COUNTS, *AMOUNTS)
INTERVAL_SCHEMA = pa.schema(
    {"day": pa.int64(), "since": pa.float64(), "until": pa.float64()}
    | dict.fromkeys(DIMENSIONS, pa.string())
    | dict.fromkeys(MEASURES, pa.float64())
)
JOB_FIELDS = (
    *("global_job_id", "pool", "owner", "project", "site", "entry_point", "machine", "role"),
    *("status", "started_at", "last_started_at", "finished_at", "status_since", "starts"),
    *("wall_seconds", "last_wall_seconds", "wasted_seconds", "cores", "gpus", "cpu_efficiency"),
)
_KEY_SEPARATOR = "\x1f"
Numbers = NDArray[np.float64]


class RunPlace(NamedTuple):
    """Where an attempt ran, as the ads name it. Every field is empty if that is not known."""

    pool: str = ""
    site: str = ""
    entry_point: str = ""
    # Only where the ad names no site, so that the machine's own ad can.
    machine: str = ""

    @classmethod
    def of(cls, key: str) -> "RunPlace":
        """Parses a `key`."""
        return cls(*key.split(_KEY_SEPARATOR, 3))

    @property
    def key(self) -> str:
        """The place as one string, to group by and to store."""
        return _KEY_SEPARATOR.join(part.replace(_KEY_SEPARATOR, " ") for part in self)


def places(pool: pa.Array, rows: pa.Table) -> Column:
    """Returns the `RunPlace.key` of each row of jobs or attempts."""
    site, machine = Column(rows["site"]), Column(rows["machine"])
    parts = Column(pool), site, Column(rows["entry_point"]), machine.where(~site.known())
    texts = (pc.replace_substring(part.otherwise("").array, _KEY_SEPARATOR, " ") for part in parts)
    return Column(pc.binary_join_element_wise(*texts, _KEY_SEPARATOR))


def _numbers(column: pa.Array | Column) -> Numbers:
    """Converts a column to floats, with NaN for unknown."""
    array = column.array if isinstance(column, Column) else column
    return np.array(array.cast(pa.float64()).to_numpy(zero_copy_only=False), np.float64)


def ran_in_a_slot(jobs: pa.Table) -> pa.Table:
    """Returns the jobs that count as usage: those that did work in a slot, at a known time."""
    job = {name: Column(jobs[name]) for name in JOB_FIELDS}
    ran = (job["wall_seconds"] > 0.0) | (job["starts"] > 0) | job["status"].equals("completed")
    dated = job["finished_at"].otherwise(job["last_started_at"], job["status_since"]).known()
    return jobs.filter((job["role"].equals(Role.WORK.value) & ran & dated).array)


def _last_attempts(jobs: pa.Table) -> pa.Table:
    """Returns how long each job's last attempt took, when it ended, and the others' time."""
    job = {name: Column(jobs[name]) for name in JOB_FIELDS}
    wall = job["wall_seconds"].where(job["cores"].known())
    began, finished = job["last_started_at"], job["finished_at"]
    by_dates = (finished - began).where(job["status"].equals("completed") & (finished >= began))
    seconds = job["last_wall_seconds"].otherwise(by_dates, 0.0)
    seconds = seconds.call("min_element_wise", wall.otherwise(0.0))
    until = (began + seconds).call("min_element_wise", finished).otherwise(job["status_since"])
    earlier, wasted = wall.otherwise(0.0) - seconds, job["wasted_seconds"].otherwise(0.0)
    return table_of(
        seconds=seconds,
        until=until,
        untimed=when(wall.known(), 0.0, 1.0),
        earlier=earlier,
        # Evicted time lies in the earlier attempts, as far as they reach.
        earlier_waste=(wasted / earlier).otherwise(0.0).call("min_element_wise", 1.0),
        waste=((wasted - earlier) / seconds).otherwise(0.0).call("max_element_wise", 0.0),
    )


def _runs(table: pa.Table, rows: NDArray[Any], place: pa.Array, **values: Numbers) -> pa.Table:
    own = table.select(["cores", "gpus"]).take(rows)
    usual = {name: np.zeros(len(rows)) for name in (*COUNTS, "estimated")}
    usual |= {name: np.nan_to_num(_numbers(own[name])) for name in own.column_names}
    return pa.table({"job": rows, "place": place, **dict(sorted((usual | values).items()))})


def _recorded_runs(
    jobs: pa.Table, last: Mapping[str, Numbers], attempts: pa.Table
) -> tuple[pa.Table, Numbers]:
    """Returns the earlier attempts that have a record, and each job's seconds that have none."""
    rows = as_indices(
        pc.index_in(attempts["global_job_id"], jobs["global_job_id"].combine_chunks())
    )
    starts, until = _numbers(jobs["starts"]), _numbers(attempts["ended_at"])
    seconds = until - _numbers(attempts["started_at"])
    # A last attempt whose length the ad does not give is taken from its record too.
    earlier_count = np.where(last["seconds"] > 0, starts - 1, starts)
    usable = (rows >= 0) & (seconds >= 0) & (_numbers(attempts["number"]) <= earlier_count[rows])
    attempts, rows, seconds = attempts.filter(usable), rows[usable], seconds[usable]
    recorded = np.bincount(rows, seconds, len(jobs))
    # A record is written a moment after the clock of its attempt has stopped.
    slack = 5.0 * np.bincount(rows, minlength=len(jobs))
    is_whole = (recorded > 0) & (recorded + slack >= last["earlier"])
    scale = np.divide(last["earlier"], recorded, out=np.ones(len(jobs)), where=is_whole)
    runs = _runs(
        jobs,
        rows.astype(np.int64),
        places(jobs["pool"].take(rows), attempts).array,
        until=until[usable],
        seconds=seconds * scale[rows],
        waste=last["earlier_waste"][rows],
        **{
            name: np.nan_to_num(_numbers(pc.coalesce(attempts[name], jobs[name].take(rows))))
            for name in ("cores", "gpus")
        },
    )
    return runs, np.where(is_whole, 0.0, last["earlier"] - recorded)


def _all_runs(jobs: pa.Table, attempts: pa.Table) -> pa.Table:
    """Returns the last attempts, the recorded earlier ones, and estimates for the rest."""
    table = _last_attempts(jobs)
    last = {name: _numbers(table[name]) for name in table.column_names}
    final = _runs(
        jobs,
        np.arange(len(jobs)),
        places(jobs["pool"], jobs).array,
        jobs=np.ones(len(jobs)),
        untimed_jobs=last["untimed"],
        until=last["until"],
        seconds=last["seconds"],
        waste=np.minimum(last["waste"], 1),
    )
    recorded, rest = _recorded_runs(jobs, last, attempts)
    rows = np.flatnonzero(rest > 0)
    # They are taken to have run one after the other, from the job's first start on.
    until = np.fmin(_numbers(jobs["started_at"]) + rest, last["until"] - last["seconds"])
    estimated = _runs(
        jobs,
        rows,
        pa.repeat(RunPlace().key, len(rows)),
        until=until[rows],
        seconds=rest[rows],
        waste=last["earlier_waste"][rows],
        estimated=np.ones(len(rows)),
    )
    return pa.concat_tables([final, recorded.filter(pc.greater(recorded["seconds"], 0)), estimated])


def usage_intervals(jobs: pa.Table, attempts: pa.Table) -> pa.Table:
    """Returns a row of usage for each attempt and UTC day.

    Each row also has its job's `global_job_id`, and its `seq` if the jobs have one.
    """
    jobs = ran_in_a_slot(jobs)
    keys = jobs.select([name for name in ("global_job_id", "seq") if name in jobs.column_names])
    if not len(jobs):
        return pa.schema([*INTERVAL_SCHEMA, *keys.schema]).empty_table()
    runs = _all_runs(jobs, attempts)
    end, length = _numbers(runs["until"]), _numbers(runs["seconds"])
    # What ends at midnight belongs to the day before.
    last_day = np.ceil(end / DAY).astype(np.int64) - 1
    days = last_day - np.minimum((end - length) // DAY, last_day).astype(np.int64) + 1
    row = np.repeat(np.arange(len(runs)), days)
    days_to_go = np.cumsum(days)[row] - np.arange(len(row)) - 1
    day = last_day[row] - days_to_go
    since = np.maximum((end - length)[row], day * DAY)
    until = np.minimum(end[row], (day + 1) * DAY)
    run = {name: _numbers(runs[name])[row] for name in runs.column_names[2:]}
    job = np.asarray(runs["job"])[row]
    core_seconds, efficiency = run["cores"] * (until - since), _numbers(jobs["cpu_efficiency"])[job]
    columns = {
        "day": day,
        "since": since,
        "until": until,
        "place": runs["place"].take(row),
        **{name: jobs[name].fill_null("").take(job) for name in ("project", "owner")},
        **{name: run[name] * (days_to_go == 0) for name in COUNTS},
        "core_seconds": core_seconds,
        "gpu_seconds": run["gpus"] * (until - since),
        "wasted_core_seconds": core_seconds * run["waste"],
        "estimated_core_seconds": core_seconds * run["estimated"],
        "measured_core_seconds": core_seconds * ~np.isnan(efficiency),
        "busy_core_seconds": np.round(core_seconds * np.nan_to_num(efficiency), 3),
    }
    return pa.table(columns | {name: keys[name].take(job) for name in keys.column_names})
