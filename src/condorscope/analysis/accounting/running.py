"""The time that jobs still in a queue have run for."""

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.backend import Backend
from condorscope.analysis.jobs.queued import still_queued
from condorscope.collect.freshness import Reading, clock
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.model.jobs.usage_intervals import STRETCH_SCHEMA, ran_in_a_slot, stretches


def _of_schedd(backend: Backend, pool: str, reading: Reading[QueueDetail]) -> pa.Table:
    jobs = still_queued(backend, pool, reading)
    if "stretches" not in reading.derived:
        ran = ran_in_a_slot(jobs)
        restarted = ran.filter(pc.greater(ran["starts"], 1)).select(["global_job_id"])
        found = stretches(ran, backend.store.jobs.attempts_among(restarted))
        reading.derived["stretches"] = len(jobs), found
    count, found = reading.derived["stretches"]
    if count != len(jobs):
        found = found.filter(
            pc.is_in(found["global_job_id"], jobs["global_job_id"].combine_chunks())
        )
        reading.derived["stretches"] = len(jobs), found
    return found.select(STRETCH_SCHEMA.names)


def queued_stretches(backend: Backend) -> pa.Table:
    """Take these after the stored ones: a job that ends in between then never counts twice."""
    now = clock()
    readings = ((schedd.pool, schedd.fresh_detail(now)) for schedd in backend.snapshot().schedds)
    found = (_of_schedd(backend, pool, reading) for pool, reading in readings if reading)
    return pa.concat_tables([STRETCH_SCHEMA.empty_table(), *found])
