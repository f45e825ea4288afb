"""What the curves of a grid's running jobs cost, measured in one process with no server.

uv run python -m benchmarks.curves [CORES]
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.measure import MB, Results, peak_memory
from condorscope.analysis.curves.judging import JobJudge
from condorscope.collect.curves.recorder import CurveRecorder, curve_timing
from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.job_reader import JobReader
from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import read_counts, read_detail
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.model.curves.points import floats
from condorscope.model.rows import with_column
from condorscope.runtime.memory import return_freed_memory
from condorscope.settings.schema import Settings
from condorscope.sources.demo.pool import SimulatedPool
from condorscope.sources.htcondor.pool_access import ScheddAddress
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder

# Each startd reports at its usual interval, and each job runs for 100 minutes.
UPDATE_SECONDS, UPDATES = 300, 20


@dataclass
class CurveCost:
    jobs: int
    # CPU time: for one report on every job, one round of verdicts, a restart, and all jobs' ends.
    recording_seconds: float
    judging_seconds: float
    restoring_seconds: float
    packing_seconds: float
    # The most that the process grew by while it recorded and judged, and packed what ended.
    memory_bytes: int
    bytes_per_job: float


def _source(value: object) -> Source:
    return Source().answered(Reading(value, None, 1e9), 0)


def _cpu_seconds_of(action) -> float:
    started = time.process_time()
    action()
    return time.process_time() - started


def _later(slots: pa.Table, seconds: int, dice: np.random.Generator) -> pa.Table:
    """The slots as they report later. Real figures scatter, and so take more room."""
    size, grown = len(slots), 1 + seconds / 1e5
    factors = {"used_cores": 1.0, "used_memory_bytes": grown, "used_disk_bytes": grown}
    for name, factor in factors.items():
        values = floats(slots, name) * factor * dice.uniform(0.995, 1, size)
        values = values if name == "used_cores" else values // 1024 * 1024
        slots = with_column(slots, name, pa.array(values, from_pandas=True))
    return with_column(slots, "heard_at", pc.add(slots["heard_at"], seconds))


def _measure(cores: int) -> CurveCost:
    date, settings, dice = time.time(), Settings(), np.random.default_rng(1)
    pool = SimulatedPool(cores, 1, date)
    ads, schedds = read_pool(pool, "cm", ()), []
    for address in (ScheddAddress(name, "") for name in pool.world.schedds):
        running = read_detail(pool, address, 0, (), constraint="JobStatus == 2")
        sources = _source(read_counts(pool, address)), _source(running)
        schedds.append(ScheddState(address.name, ("grid",), address, *sources))
    none_transfers = _source(replace(running, jobs=running.jobs[:0])).last
    daemons = SimpleNamespace(matching_jobs=lambda *_: none_transfers)

    def snapshot_at(seconds: int) -> Snapshot:
        later = _source(replace(ads, slots=_later(ads.slots, seconds, dice)))
        return Snapshot(Mode.LIVE, (PoolState("grid", later, {}, True),), tuple(schedds))

    with tempfile.TemporaryDirectory() as scratch:
        folder, process = Path(scratch, "data"), psutil.Process()
        with EmbeddedStore(DataFolder(folder)) as store:
            recorder, judge = CurveRecorder(store.curves, settings), JobJudge()
            snapshot, recording = snapshot_at(0), 0.0
            snapshot.pools[0].fresh_slots(clock())
            return_freed_memory()
            before = process.memory_full_info().pss
            with peak_memory(process, 0.5) as memory:
                for update in range(UPDATES):
                    snapshot = snapshot_at(update * UPDATE_SECONDS)
                    snapshot.pools[0].fresh_slots(clock())
                    recording += _cpu_seconds_of(lambda s=snapshot: recorder.record(s, clock()))
                    return_freed_memory()
                date += (UPDATES - 1) * UPDATE_SECONDS
                trends, timing = recorder.trends, curve_timing(snapshot, settings)
                reader = JobReader(store.jobs, snapshot, daemons, 60)
                judge.judge(reader, trends, timing, date)
                return_freed_memory()
                judging = _cpu_seconds_of(lambda: judge.judge(reader, trends, timing, date))
            again = CurveRecorder(store.curves, settings)
            restoring = _cpu_seconds_of(lambda: again.record(snapshot, clock()))
            packing = _cpu_seconds_of(lambda: recorder.tidy(snapshot, clock(), date + 3600))
            # A copy has no room left over from the points that were deleted.
            store.backup(Path(scratch, "full"))
            store.curves.delete_before(date + 3600)
            store.backup(Path(scratch, "empty"))
        full, empty = (
            sum(path.stat().st_size for path in Path(scratch, name).iterdir())
            for name in ("full", "empty")
        )
    jobs, costs = len(trends.rows), (recording / UPDATES, judging, restoring, packing)
    return CurveCost(jobs, *costs, memory.pss - before, (full - empty) / jobs)


def measured(cores: int) -> CurveCost:
    """Measures in a new process, whose memory has held nothing else."""
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(_measure, cores).result()


def report_size(results: Results, cost: CurveCost) -> None:
    size = cost.bytes_per_job
    results.report("  The curve of a finished job", f"{size:.0f} bytes", "200 bytes", size < 200)


def main(cores: int) -> int:
    results, cost = Results(), measured(cores)
    results.report(f"{cores:,} cores", f"{cost.jobs:,} running jobs")
    for figure, seconds in (
        ("A report on every job", cost.recording_seconds),
        ("A round of verdicts", cost.judging_seconds),
        (f"A restart, with {UPDATES} points a job", cost.restoring_seconds),
        ("Thinning every job's curve", cost.packing_seconds),
    ):
        results.report(f"  {figure}", f"{seconds:.2f} s of CPU time")
    results.report("  Memory", f"{cost.memory_bytes / MB:.0f} MB")
    report_size(results, cost)
    return results.missed


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 250_000))
