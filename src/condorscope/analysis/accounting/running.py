"""The time that jobs still in a queue have run for."""

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.freshness import Reading, clock, derived
from condorscope.collect.job_reader import JobReader
from condorscope.collect.schedd.reads import QueueDetail
from condorscope.model.jobs.usage_intervals import INTERVAL_SCHEMA, ran_in_a_slot, usage_intervals


def _schedd_intervals(reader: JobReader, pool: str, reading: Reading[QueueDetail]) -> pa.Table:
    jobs = reader.still_queued(pool, reading)

    def of_all() -> tuple[int, pa.Table]:
        ran = ran_in_a_slot(jobs)
        restarted = ran.filter(pc.greater(ran["starts"], 1)).select(["global_job_id"])
        return len(jobs), usage_intervals(ran, reader.stored.attempts_among(restarted))

    count, whole = derived([reading], ("usage intervals", pool), of_all)

    def of_the_rest() -> pa.Table:
        keys = jobs["global_job_id"].combine_chunks()
        return whole.filter(pc.is_in(whole["global_job_id"], keys))

    # Jobs only ever leave a reading, so their number tells its versions apart.
    is_whole = count == len(jobs)
    found = whole if is_whole else derived([reading], ("rest", pool), of_the_rest, len(jobs))
    return found.select(INTERVAL_SCHEMA.names)


def queued_usage_intervals(reader: JobReader) -> pa.Table:
    """Returns the intervals that the jobs now in the queues have run for.

    Call it after reading the stored intervals, so that a job that ends in between is never counted
    twice.
    """
    now = clock()
    readings = ((schedd.pool, schedd.fresh_detail(now)) for schedd in reader.snapshot.schedds)
    found = (_schedd_intervals(reader, pool, reading) for pool, reading in readings if reading)
    return pa.concat_tables([INTERVAL_SCHEMA.empty_table(), *found])
