"""Sharing a workflow, and taking that back."""

from dataclasses import dataclass

from fastapi import Response
from fastapi.responses import RedirectResponse

from condorscope.analysis.workflows.reading import WorkflowReader
from condorscope.auth import policy
from condorscope.auth.shares import WorkflowShare
from condorscope.model.errors import about_field
from condorscope.web import links
from condorscope.web.context import Form, TheAccounts, TheViewer, TheWorkflows
from condorscope.web.routing import router

routes = router()
_SEPARATORS = str.maketrans(",;", "  ")


@dataclass(frozen=True)
class ShareRequest:
    """A workflow, and who may see it."""

    schedd: str
    workflow: str
    # Logins, and groups after an @. None of them takes it back.
    readers: list[str]


@dataclass(frozen=True)
class ShownShare(ShareRequest):
    """A workflow, who may see it, and which of those names may be wrong."""

    # Readers who have no account, or whom the sign-in proxy has never named.
    unknown_readers: list[str]


def _shown(share: WorkflowShare, known: set[str]) -> ShownShare:
    unknown = [reader for reader in share.readers if reader not in known]
    return ShownShare(share.grant.schedd, share.workflow, list(share.readers), unknown)


@routes.get("/api/v1/sharing", summary="The workflows that you share")
def shared(accounts: TheAccounts, viewer: TheViewer) -> list[ShownShare]:
    known = accounts.known_readers()
    return [_shown(share, known) for share in accounts.shares_of(viewer)]


@routes.put("/api/v1/sharing", summary="Say who sees a workflow of yours, with its jobs and logs")
def share(
    accounts: TheAccounts, sources: TheWorkflows, viewer: TheViewer, wanted: ShareRequest
) -> ShownShare:
    policy.require_sign_in_for_sharing(viewer)
    # One whose jobs are no longer stored can still be taken back.
    known = {(s.grant.schedd, s.workflow): s.grant for s in accounts.shares_of(viewer)}
    grant = None if wanted.readers else known.get((wanted.schedd, wanted.workflow))
    grant = grant or WorkflowReader(sources, viewer, wanted.schedd, wanted.workflow).grant()
    with about_field("readers"):
        saved = accounts.share(grant, wanted.workflow, wanted.readers)
    return _shown(saved, accounts.known_readers())


@routes.post("/sharing", include_in_schema=False)
def share_form(
    accounts: TheAccounts, sources: TheWorkflows, viewer: TheViewer, form: Form
) -> Response:
    readers = [] if "stop" in form else form.get("readers", "").translate(_SEPARATORS).split()
    done = share(
        accounts,
        sources,
        viewer,
        ShareRequest(form.get("schedd", ""), form.get("workflow", ""), readers),
    )
    if form.get("stop") == "account":
        return RedirectResponse("/account#shared", 303)
    return RedirectResponse(links.workflow(done.workflow, done.schedd), 303)
