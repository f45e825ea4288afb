"""Finds one job by its id, among a server's queued and stored jobs."""

from dataclasses import replace
from functools import partial

from condorscope.analysis.jobs.found import JOB_ID, FoundJob
from condorscope.analysis.jobs.queued import not_known, queued_jobs
from condorscope.analysis.jobs.search import JobSearch, search_jobs
from condorscope.analysis.workflows.job_rows import dagman_job
from condorscope.analysis.workflows.keys import dagman_above
from condorscope.auth import policy, public_fields
from condorscope.auth.viewer import Viewer
from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.secrets import is_hidden
from condorscope.model.errors import NotFound, SourceError, Unavailable, UsageError, several_schedds
from condorscope.model.jobs.job import Job
from condorscope.model.rows import from_table
from condorscope.model.tables import Row
from condorscope.model.units.times import moment
from condorscope.sources.classad.expressions import is_job

_MOST_WITH_ONE_ID = 100


def jobs_with_id(
    reader: JobReader,
    viewer: Viewer,
    job_id: str,
    schedd: str | None = None,
    asks_schedds: bool = True,
) -> list[Job]:
    """Finds the jobs with an id such as 123.0, which several schedds can each have."""
    search = JobSearch(filters={"job_id": [job_id], "schedd": [schedd] if schedd else []})
    jobs = search_jobs(reader, viewer, search, _MOST_WITH_ONE_ID, 0, False).jobs
    if not jobs and asks_schedds:
        # It may be newer than the last reading of its queue.
        cluster, proc = map(int, job_id.split("."))
        search = replace(search, constraint=f"ClusterId == {cluster} && ProcId == {proc}")
        jobs = search_jobs(reader, viewer, search, _MOST_WITH_ONE_ID, 0, False).jobs
    return jobs


def global_job_ids(
    reader: JobReader, viewer: Viewer, job_id: str, schedd: str | None = None
) -> list[str]:
    """The GlobalJobIds that an id such as 123.0 can mean."""
    jobs = jobs_with_id(reader, viewer, job_id, schedd)
    # Where a schedd has used an id before, the job in its queue is the one that is meant.
    queued = {job.schedd for job in jobs if job.outcome is None}
    return [j.global_job_id for j in jobs if j.outcome is None or j.schedd not in queued]


def _global_job_id(reader: JobReader, viewer: Viewer, key: str, schedd: str | None) -> str:
    """Turns an id such as 123.0 into a GlobalJobId, and leaves any other key as it is."""
    if not JOB_ID.fullmatch(key):
        return key
    keys = global_job_ids(reader, viewer, key, schedd)
    if not keys:
        missing = queued_jobs(reader.of_schedd(schedd), viewer).missing
        raise not_known(f"job {key}", ". Check its id.", missing)
    if len(names := {each.partition("#")[0] for each in keys if "#" in each}) > 1:
        raise several_schedds(key, names)
    if len(keys) > 1:
        raise UsageError(f"Several jobs are {key}: {', '.join(keys)}. Name one of these.")
    return keys[0]


def find_job(reader: JobReader, viewer: Viewer, key: str, schedd: str | None = None) -> FoundJob:
    """Finds a job by its GlobalJobId or as 123.0, and hides what the viewer may not see."""
    found = _whole_job(reader, _global_job_id(reader, viewer, key, schedd))

    def dagman(schedd: str, cluster: int) -> Row | None:
        return dagman_job(reader, queued_jobs(reader, viewer).jobs, schedd, cluster)

    if policy.sees_job(viewer, vars(found.job), partial(dagman_above, dagman)):
        return found
    return FoundJob(policy.only_public(found.job, public_fields.JOB), {}, found.as_of, hidden=True)


def _whole_job(reader: JobReader, key: str) -> FoundJob:
    if stored := reader.stored.job(key):
        ad = {name: value for name, value in stored[1].items() if not is_hidden(name)}
        return FoundJob(from_table(Job, stored[0])[0], ad, None)
    schedds = [s for s in reader.snapshot.schedds if key.startswith(s.name + "#")]
    for schedd in schedds:
        try:
            answer = reader.daemons.whole_ads(schedd, is_job(key))
        except SourceError as error:
            raise Unavailable(
                f"This job is not among the finished ones, and its schedd {schedd.name} cannot "
                f"be asked ({error}). {error.failure.advice}"
            ) from None
        if answer.ads:
            job = from_table(Job, answer.detail.jobs)[0]
            return FoundJob(
                replace(job, pool=schedd.pool), answer.ads[0], moment(answer.detail.as_of)
            )
    hint = "If it has only just ended, it will be here in a moment." if schedds else "Check its id."
    raise NotFound(f"The job {key} is in no queue, and not among the finished ones. {hint}")
