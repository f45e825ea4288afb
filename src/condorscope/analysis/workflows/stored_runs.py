"""Keeps DAGs' runs in the store."""

import base64
import time
from contextlib import suppress

from condorscope.analysis.backend import Backend
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.jobs.story import find_job
from condorscope.analysis.workflows import from_files
from condorscope.analysis.workflows.from_ads import Row
from condorscope.auth.viewer import Viewer
from condorscope.model.agent_protocol import DagQuestion, PackedRun
from condorscope.model.errors import Unavailable, UserError
from condorscope.model.tables import rows_of
from condorscope.model.units.times import DAY
from condorscope.model.vocabulary import UNKNOWN_NAME
from condorscope.store.query import Selection


def run_from_agent(
    backend: Backend, dagman: Row, place: from_files.DagPlace
) -> tuple[bytes, bool, dict[int, int]]:
    whose = dagman["schedd"], dagman["owner"] or UNKNOWN_NAME
    asked = DagQuestion(*whose, place.path, place.folder, place.cluster_id)
    packed = backend.ask_agent(asked, PackedRun)
    try:
        return base64.b64decode(packed.run), packed.is_over, packed.post_results
    except ValueError:
        raise Unavailable("The agent's answer cannot be read.") from None


def keep_runs(backend: Backend, viewer: Viewer) -> None:
    """Stores what the files say of each current or recent DAG, before they are overwritten."""
    queued, seconds = queued_jobs(backend, viewer).jobs, backend.settings.search.seconds
    with backend.store.jobs.select(
        Selection({"role": ["dagman"]}, time.time() - DAY), queued
    ) as selected:
        dagmen = rows_of(selected.fields(("global_job_id", "owner", "schedd"), 10_000))
    over = backend.store.workflows.finished_runs()
    for job in (job for job in dagmen if job["global_job_id"] not in over):
        by_agent = backend.has_agent(job["schedd"])
        if not backend.settings.files.folders and not by_agent:
            continue
        with suppress(UserError):
            ad = find_job(backend, viewer, job["global_job_id"]).ad
            if place := from_files.dag_place(backend.files_of(job["owner"]), ad):
                if by_agent:
                    kept = run_from_agent(backend, job, place)
                else:
                    kept = backend.file_workers.for_viewer(
                        from_files.run_to_keep, place, deadline=seconds
                    )
                backend.store.workflows.save_run(job["global_job_id"], job["schedd"], *kept)
