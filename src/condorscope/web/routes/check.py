"""Judges the jobs of a submit file, for a `check` on a host that cannot ask the pool."""

from condorscope.analysis.check.access_point import SubmitRules, watched_access_point
from condorscope.analysis.check.answer import CheckAnswer
from condorscope.analysis.check.checking import JobsToCheck, check_jobs
from condorscope.auth import policy
from condorscope.web.context import TheExplainer, TheSnapshot, TheViewer
from condorscope.web.routing import router

routes = router()


@routes.get("/api/v1/check", summary="What reading a submit file needs to know of a schedd")
def submit_rules(
    explainer: TheExplainer, snapshot: TheSnapshot, viewer: TheViewer, schedd: str | None = None
) -> SubmitRules:
    policy.require_checks_jobs(viewer)
    return watched_access_point(explainer.source, snapshot, viewer, schedd, explainer.seconds).rules


@routes.post("/api/v1/check", summary="Whether jobs that are not yet submitted would run")
def check(
    explainer: TheExplainer, snapshot: TheSnapshot, viewer: TheViewer, asked: JobsToCheck
) -> CheckAnswer:
    policy.require_checks_jobs(viewer)
    point = watched_access_point(
        explainer.source, snapshot, viewer, asked.schedd, explainer.seconds
    )
    return check_jobs(asked, point)
