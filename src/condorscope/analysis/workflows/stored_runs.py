"""Saves DAGs' runs in the store."""

import time
from contextlib import suppress
from functools import partial

from condorscope.analysis.workflows.server_lookup import ServerLookup
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.job_reader import JobReader
from condorscope.model.errors import UserError
from condorscope.model.tables import rows_of
from condorscope.model.units.times import DAY
from condorscope.store.query import Selection
from condorscope.store.workflows import WorkflowStore


def save_runs(reader: JobReader, files: AccessPointFiles, stored: WorkflowStore) -> None:
    """Stores what the files say of each DAG that runs, or ended within the last day."""
    jobs, recent = ServerLookup(reader, LOCAL_USER), time.time() - DAY
    with reader.select(Selection({"role": ["dagman"]}, recent), jobs.queues().jobs) as selected:
        dagmen = rows_of(selected.fields(("global_job_id", "owner", "schedd"), 10_000))
    finished = stored.finished_runs()
    for job in (job for job in dagmen if job["global_job_id"] not in finished):
        with suppress(UserError):
            if packed := files.packed_run(job, partial(jobs.ad_of, job)):
                stored.save_run(job["global_job_id"], job["schedd"], *packed)
