"""Asks for one job's story: of a server, or else of its schedd."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from condorscope.analysis.jobs.activity import activity_by_latest, is_current, samples_of
from condorscope.analysis.jobs.found import ON_A_MACHINE
from condorscope.analysis.jobs.output import JobReport, OutputAccess, job_report
from condorscope.analysis.jobs.story import JobStory, job_story
from condorscope.analysis.why.answer import WhyAnswer
from condorscope.analysis.why.explanation import JobExplainer
from condorscope.analysis.workflows.lookup import ScheddLookup
from condorscope.collect.direct import open_direct_pool
from condorscope.collect.lookups import read_attempts, read_slots_of_job
from condorscope.connection.target import Target
from condorscope.connection.why import parse_job_id
from condorscope.model.caveats import Caveat
from condorscope.model.errors import LimitExceeded, NotFound, Unavailable
from condorscope.model.jobs.attempts import ATTEMPT_SCHEMA
from condorscope.model.vocabulary import Role
from condorscope.sources.files.log_pages import LogPage, read_log
from condorscope.sources.files.user_files import OwnFiles
from condorscope.sources.htcondor.running_output import fetch_output

if TYPE_CHECKING:
    from condorscope.server_client import ServerClient

log = logging.getLogger(__name__)


def _own_file(kind: str, path: str) -> LogPage:
    return read_log(OwnFiles(), path, None, None)


def _served(client: ServerClient, key: str, schedd: str | None) -> tuple[JobReport, list[Caveat]]:
    from condorscope.analysis.jobs.logs import JobLog
    from condorscope.analysis.jobs.search import SearchResult

    story = client.get(JobStory, f"jobs/{quote(key, safe='')}", schedd=schedd)
    job, caveats, why = story.job, client.caveats, None
    address = quote(job.global_job_id, safe="")
    if story.as_of and not story.hidden:
        try:
            why = client.get(WhyAnswer, f"why/{address}")
        except (Unavailable, LimitExceeded) as error:
            log.warning("Why it waits is unknown. %s", error)

    def read(kind: str, path: str) -> LogPage:
        served = client.get(JobLog, f"logs/{address}", file=kind)
        try:
            # A server often may read no files, while the user on the access point can.
            return served.page or _own_file(kind, path)
        except NotFound:
            raise Unavailable(served.refusal) from None

    def any_job(constraint: str) -> bool:
        since = job.submitted_at and job.submitted_at.isoformat()
        asked = {"constraint": constraint, "schedd": job.schedd, "since": since}
        return client.get(SearchResult, "jobs", limit=0, facets=False, **asked).found > 0

    fetch = partial(fetch_output, job.schedd or "", None, job.job_id or "")
    return job_report(story, why, OutputAccess(read, fetch, any_job)), caveats


def _direct(target: Target, key: str, schedd: str | None) -> JobReport:
    with open_direct_pool(target.given) as pool:
        found = ScheddLookup(pool, is_strict=True).job(key, schedd)
        job, attempts, samples, why = found.job, ATTEMPT_SCHEMA.empty_table(), [], None
        collector = pool.answering.get(job.pool or "")
        # The job's own ad tells of its last attempt, unless that ended in an eviction or a hold.
        if (job.starts or 0) > (job.status in ("completed", *ON_A_MACHINE)):
            address = pool.entry(job.schedd or "").address
            recorded = pool.ask(read_attempts, address, pool.options.intake, job).last
            attempts = recorded.value if recorded else attempts
        if runs := job.status == "running" and job.role == Role.WORK:
            slots = collector and pool.ask(read_slots_of_job, collector, job.global_job_id).last
            samples = samples_of(slots.value) if slots else []
        if job.status in ("idle", "held") or (runs and not is_current(samples)):
            try:
                why = JobExplainer(pool, pool.options.hosts, pool.options.search_seconds).why(found)
            except (Unavailable, LimitExceeded) as error:
                log.warning("Why it waits is unknown. %s", error)
        named_pool = collector if pool.options.pools else None
        fetch = partial(fetch_output, job.schedd or "", named_pool, job.job_id or "")
        since = job.submitted_at.timestamp() if job.submitted_at else None
        any_job = partial(pool.any_job, job.schedd or "", since)
        access = OutputAccess(_own_file, fetch, any_job)
        story = job_story(found, attempts, lambda _: activity_by_latest(job, samples))
        return job_report(story, why, access)


def ask_for_job(target: Target, job_id: str, schedd: str | None) -> tuple[JobReport, list[Caveat]]:
    """Returns a job's report, and what its data lacks. A cluster's id means its first job."""
    key, own_schedd = parse_job_id(job_id)
    key, schedd = key if "." in key else f"{key}.0", schedd or own_schedd
    with ExitStack() as stack:
        if client := target.chosen_routes(stack):
            return _served(client, job_id.strip() if job_id.count("#") == 2 else key, schedd)
    return _direct(target, key, schedd), []
