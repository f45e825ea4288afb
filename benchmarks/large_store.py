"""A store with a year's 10 million jobs: 200,000 varied ads, written fifty times over.

Each copy's rows get their own ids and times. The ads beside them repeat.
"""

import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.varied_ads import FIRST_SECOND, SECONDS_APART, SITES, write_history
from condorscope.collect.intake import AdIntake
from condorscope.collect.trend_samples import USED, samples_of
from condorscope.model.ads.texts import joined
from condorscope.model.history import JobBatch
from condorscope.model.rows import with_column
from condorscope.model.vocabulary import RESOURCES
from condorscope.sources.files.dumps import read_file
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.jobs import ADS_PER_LARGE_FILE

JOBS, COPIES = 200_000, 50
_TIMES = ("submitted_at", "started_at", "last_started_at", "finished_at")


def shifted(jobs: pa.Table, copy: int, seconds: float) -> pa.Table:
    def text(*parts: object) -> pa.Array:
        strings = (p if isinstance(p, str) else pc.cast(p, pa.string()) for p in parts)
        return pc.binary_join_element_wise(*strings, "")

    for name in _TIMES:
        jobs = with_column(jobs, name, pc.add(jobs[name], seconds))
    jobs = with_column(jobs, "cluster_id", pc.add(jobs["cluster_id"], copy * JOBS))
    jobs = with_column(jobs, "job_id", text(jobs["cluster_id"], ".", jobs["proc_id"]))
    submitted = jobs["submitted_at"].cast(pa.int64())
    return with_column(
        jobs, "global_job_id", text(jobs["schedd"], "#", jobs["job_id"], "#", submitted)
    )


def _add_trends(store: EmbeddedStore, now: int) -> None:
    """Each site's resources, for each hour of the year."""
    dice = random.Random(1)
    topics = dict.fromkeys(RESOURCES, ("capacity", "allocated")) | dict.fromkeys(
        USED.values(), ("used",)
    )
    for hour in range(now // 3600 - 365 * 24, now // 3600):
        samples = []
        for topic, series in topics.items():
            values = {
                (f"Site{n}", s): 1 + dice.randrange(2500) for n in range(SITES) for s in series
            }
            samples += samples_of(topic, "grid", "slots", False, values)
        store.trends.add_samples(3600 * hour, 3600, 3600, samples)


def large_batches() -> list[JobBatch]:
    """The 200,000 jobs, in batches as large as those of an import."""
    with tempfile.TemporaryDirectory() as folder:
        write_history(file := Path(folder, "history"), JOBS)
        blocks = [block.ads for block in read_file(file)]
    together = ADS_PER_LARGE_FILE // len(blocks[0]) + 1
    parts = (joined(blocks[n : n + together]) for n in range(0, len(blocks), together))
    return [AdIntake().jobs(ads, "grid").batch for ads in parts]


def build(data: Path) -> None:
    """It takes some minutes, so a folder that is there already is kept."""
    if data.exists():
        return
    batches = large_batches()
    span, now = JOBS * SECONDS_APART, int(time.time())
    with EmbeddedStore(DataFolder(data)) as store:
        for copy in range(COPIES):
            seconds = now - (COPIES - copy) * span - FIRST_SECOND
            for batch in batches:
                store.history.write(replace(batch, jobs=shifted(batch.jobs, copy, seconds)))
        _add_trends(store, now)
        store.tidy(now, None, None)
