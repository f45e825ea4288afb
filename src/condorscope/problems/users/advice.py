"""Finds the users who wasted most in the last week, and the submit lines that would help them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from condorscope.analysis.batches.report import BATCH_FIELDS, workflow_requests
from condorscope.analysis.batches.server_inputs import ServerInputs
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.jobs.waste import Resource, WastefulUser, waste_report
from condorscope.analysis.workflows.keys import title_of
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.files.access_points import AccessPointFiles
from condorscope.collect.job_reader import JobReader
from condorscope.model import pages
from condorscope.model.tables import rows_of
from condorscope.settings.schema import Settings
from condorscope.settings.sections.user_notices import MAIL_ADDRESS, AdviceSettings
from condorscope.store.query import Selection

ADVICE_RANGE = "7d"
_MOST_WORKFLOWS, _MOST_JOBS = 3, 50_000


@dataclass(frozen=True)
class LinesToChange:
    """Lines for a submit file, with the work that they are for and the reason."""

    work: str
    lines: list[str]
    reason: str
    # The page that shows more, without the server's own address.
    link: str


@dataclass(frozen=True)
class WasteAdvice:
    """What one user left unused of one resource in the last week, and what to change."""

    resource: str
    figures: WastefulUser
    # Jobs may be missing, so the sums are lower bounds.
    is_partial: bool
    changes: list[LinesToChange]


def address_of(settings: AdviceSettings, owner: str) -> str | None:
    """An owner's mail address. A name from an ad must not be able to make it another's."""
    address = settings.addresses.get(owner, f"{owner}@{settings.mail_domain or ''}")
    return address if MAIL_ADDRESS.fullmatch(address) else None


def heavy_wasters(
    reader: JobReader, settings: Settings
) -> Iterator[tuple[Resource, WastefulUser, bool]]:
    """Yields each resource's largest wasters above the limits, and if jobs may be missing."""
    own = settings.advice
    least = own.least_core_hours, own.least_gib_hours * 2**30, own.least_gpu_hours
    for resource, limit in zip(get_args(Resource), least, strict=True):
        report = waste_report(
            reader, settings.mosaic.young, LOCAL_USER, resource, None, ADVICE_RANGE, None
        )
        is_partial = report.history.lacks_jobs or bool(report.missing) or not report.includes_queues
        heavy = [
            user
            for user in report.users
            if user.wasted >= limit and (user.wasted_share or 0) >= own.least_share
        ]
        yield from ((resource, user, is_partial) for user in heavy[: own.most_users])


def _of_workflows(
    reader: JobReader, files: AccessPointFiles, settings: Settings, resource: Resource, owner: str
) -> Iterator[LinesToChange]:
    """What the pages of the user's most wasteful workflows advise, where that is to ask less."""
    report = waste_report(
        reader, settings.mosaic.young, LOCAL_USER, resource, owner, ADVICE_RANGE, None
    )
    worst = {(row.job.schedd, row.job.workflow_id): row.job for row in report.jobs}
    queues = queued_jobs(reader, LOCAL_USER)
    read = {s.name for s in reader.snapshot.schedds} - {each.name for each in queues.missing}
    for (schedd, key), job in list(worst.items())[:_MOST_WORKFLOWS]:
        if not schedd or not key:
            continue
        selection = Selection({"schedd": [schedd], "workflow_id": [key], "owner": [owner]})
        with reader.select(selection, queues.jobs) as selected:
            jobs = selected.fields(BATCH_FIELDS, _MOST_JOBS + 1)
        # Advice from a part of the jobs might not fit the rest.
        if len(jobs) > _MOST_JOBS:
            continue
        rows = rows_of(jobs.sort_by([("cluster_id", "ascending"), ("proc_id", "ascending")]))
        for stage in workflow_requests(
            ServerInputs(reader, files, schedd), rows, None, schedd in read
        ):
            for change in stage.changes:
                if change.resource == resource and change.saved_hours:
                    work = f"{stage.stage} in {title_of(key, vars(job))}"
                    yield LinesToChange(
                        work, change.lines, change.reason, pages.workflow(key, schedd)
                    )


def lines_to_change(
    reader: JobReader,
    files: AccessPointFiles,
    settings: Settings,
    resource: Resource,
    user: WastefulUser,
) -> list[LinesToChange]:
    """Advises on the user's most wasteful workflows, or else on all their jobs, if it can."""
    changes = list(_of_workflows(reader, files, settings, resource, user.owner))[:_MOST_WORKFLOWS]
    # A `better` request can also be a larger one, for the one job that used more than it asked.
    if changes or not user.better or (user.largest_use or 0) >= (user.largest_request or 0):
        return changes
    link = pages.with_query("/waste", resource=resource, owner=user.owner, since=ADVICE_RANGE)
    reason = "That would have fitted every job of yours whose use was measured."
    return [LinesToChange("all your jobs", [user.better], reason, link)]
