"""Every decision on what a viewer may open, see or change. No other module tests their rights.

A route needs a viewer who sees details unless `_ROUTES` says otherwise, and a field of another's
job is hidden unless `public_fields.py` lists it. So nothing new is open by mistake.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.auth import public_fields
from condorscope.auth.viewer import Grant, Viewer
from condorscope.model import pages
from condorscope.model.causes import Failure
from condorscope.model.errors import Forbidden, NotSignedIn
from condorscope.model.jobs.job import JOB_SCHEMA, Job
from condorscope.model.rows import with_column
from condorscope.model.tables import rows_of

T = TypeVar("T")
U = TypeVar("U")
JobFields = Mapping[str, Any]

PRIVATE_JOB_FIELDS = frozenset(JOB_SCHEMA.names) - public_fields.JOB
# The fields of a job that decide who may see it.
DECIDING_FIELDS = ("schedd", "owner", "role", "cluster_id", "workflow_id")
_DEEPEST_SUBDAG = 10

_ACCOUNTING = r"(/api/v1)?/(usage.*|report|map|find|(contributor|site|project)s(/.*)?)"
_ROUTES: dict[str, Callable[[Viewer], bool]] = {
    r"/healthz|/readyz|/login|/unsubscribe": lambda viewer: True,
    r"/metrics": lambda viewer: viewer.sees_metrics,
    r"/|/api/v1/(status|trends)": lambda viewer: viewer.sees_totals,
    _ACCOUNTING: lambda viewer: viewer.sees_accounting,
    r"/api/v1/agent/.*": lambda viewer: bool(viewer.speaks_for),
    r"/owner/.*": lambda viewer: viewer.owns_the_store,
}


def _require(viewer: Viewer, is_allowed: bool) -> None:
    if is_allowed:
        return
    if viewer.could_sign_in:
        raise NotSignedIn("Sign in, or send a token: `condorscope login` saves one.")
    if viewer.by_token:
        raise Forbidden("This token is not for that.")
    raise Forbidden("This server's `access` setting does not offer that.")


# Routes, and totals against details


def may_open(viewer: Viewer, route: str) -> bool:
    """Whether they may use a route, which is given as declared, such as `/jobs/{key:path}`."""
    rules = (rule for pattern, rule in _ROUTES.items() if re.fullmatch(pattern, route))
    return next(rules, sees_details)(viewer)


def require_route(viewer: Viewer, route: str) -> None:
    _require(viewer, may_open(viewer, route))


def sees_details(viewer: Viewer) -> bool:
    """Whether they see users, jobs, machines and addresses, rather than only totals."""
    return viewer.sees_details


def require_details(viewer: Viewer) -> None:
    """Refuses a parameter that asks an otherwise open route about one user or site."""
    _require(viewer, viewer.sees_details)


def detail_or(viewer: Viewer, detail: T, otherwise: U) -> T | U:
    """Picks a value that names users, machines or files, or its stand-in for other viewers."""
    return detail if viewer.sees_details else otherwise


def shown_failure(viewer: Viewer, failure: Failure) -> Failure:
    """Takes a failure's addresses and paths out for a viewer who sees only totals."""
    return failure if viewer.sees_details else replace(failure, detail="")


# Others' jobs


def sees_everyones_jobs(viewer: Viewer) -> bool:
    return viewer.is_admin


def owns(viewer: Viewer, owner: str | None) -> bool:
    """Whether they see all of that owner's commands, paths, ads and logs."""
    return viewer.owns(owner)


def own_names(viewer: Viewer, account: str) -> list[str]:
    """The Owners that a viewer means by "my jobs". Without a sign-in, that is their `account`."""
    return sorted(viewer.owners or [viewer.login]) if viewer.login else [account]


def _covers(grant: Grant, job: JobFields) -> bool:
    if (job["schedd"], job["owner"]) != (grant.schedd, grant.owner):
        return False
    if grant.clusters and not grant.clusters[0] <= (job["cluster_id"] or -1) <= grant.clusters[1]:
        return False
    runs_it = job["role"] == "dagman" and grant.workflow_id == f"dag:{job['cluster_id']}"
    return runs_it or job["workflow_id"] == grant.workflow_id


def sees_job(
    viewer: Viewer,
    job: JobFields,
    dagman_of: Callable[[JobFields], JobFields | None] = lambda job: None,
) -> bool:
    """Whether a job is their own or shared with them. It needs the job's `DECIDING_FIELDS`.

    `dagman_of` finds the DAGMan job that runs a job, so that a share reaches into sub-DAGs.
    """
    if viewer.owns(job["owner"]):
        return True
    grants = [g for g in viewer.grants if (g.schedd, g.owner) == (job["schedd"], job["owner"])]
    for _ in range(_DEEPEST_SUBDAG + 1 if grants else 0):
        if any(_covers(grant, job) for grant in grants):
            return True
        if (above := dagman_of(job)) is None or above["owner"] != job["owner"]:
            break
        job = above
    return False


def ended_share_owner(
    viewer: Viewer, job: JobFields, dagman_of: Callable[[JobFields], JobFields | None]
) -> str | None:
    """The owner who lately stopped sharing a job's workflow with them, if one did.

    The job's owner need not be known, so that the answer is the same while its schedd is down.
    """
    former = Viewer(grants=tuple(set(viewer.ended_grants) - set(viewer.grants)))
    owners = {grant.owner for grant in former.grants if not viewer.owns(grant.owner)}
    owners &= {job["owner"]} if job["owner"] else owners
    return next((o for o in owners if sees_job(former, {**job, "owner": o}, dagman_of)), None)


def has_grant(viewer: Viewer, grant: Grant) -> bool:
    return grant in viewer.grants and not viewer.owns(grant.owner)


def shared_dags(viewer: Viewer) -> list[Grant]:
    return [grant for grant in viewer.grants if grant.workflow_id.startswith("dag:")]


def with_shared_subdags(viewer: Viewer, subdags: Collection[Grant]) -> Viewer:
    """The viewer, with a grant for each sub-DAG of the DAGs that are shared with them."""
    return replace(viewer, grants=(*viewer.grants, *subdags))


def only_public(row: T, public: Collection[str]) -> T:
    """Copies a dataclass with all but the listed fields emptied: lists to [], the rest to None."""
    hidden: dict[str, Any] = {
        name: [] if isinstance(value, list) else None
        for name, value in vars(row).items()
        if name not in public
    }
    return replace(row, **hidden)  # type: ignore[type-var]


def shown_job(viewer: Viewer, job: Job) -> Job:
    """The job, without its private fields unless it is theirs or shared with them."""
    return job if sees_job(viewer, vars(job)) else only_public(job, public_fields.JOB)


def shown_jobs(viewer: Viewer, jobs: pa.Table) -> pa.Table:
    """Does what `shown_job` does, for a table of jobs."""
    if viewer.is_admin:
        return jobs
    rows = rows_of(jobs.select(DECIDING_FIELDS))
    seen = pa.array((sees_job(viewer, row) for row in rows), pa.bool_())
    for name in PRIVATE_JOB_FIELDS:
        jobs = with_column(jobs, name, pc.if_else(seen, jobs[name], None))
    return jobs


# Searches


def searchable_owners(
    viewer: Viewer, filters: Mapping[str, Sequence[str]], fields: Collection[str], reads_ads: bool
) -> list[str] | None:
    """The owners to whose jobs a search is limited, or None if it may cover everyone's.

    `fields` are those that it sorts, groups or measures by. Which jobs a question about a private
    field or an ad finds, how many and in which order, gives that away.
    """
    named = {*fields, *(name for name, values in filters.items() if values)}
    if viewer.owners is None or not (reads_ads or named & PRIVATE_JOB_FIELDS):
        return None
    # A share's owner is added only if the search cannot reach any other work of theirs.
    asked = {(s, w) for s in filters.get("schedd", ()) for w in filters.get("workflow_id", ())}
    whole = [grant for grant in viewer.grants if not grant.clusters]
    sharing = (
        owner
        for owner in {grant.owner for grant in whole}
        if asked and asked <= {(g.schedd, g.workflow_id) for g in whole if g.owner == owner}
    )
    owners, wanted = {*viewer.owners, *sharing}, filters.get("owner")
    return sorted(owners & set(wanted) if wanted else owners)


def workflow_owners(viewer: Viewer) -> list[str] | None:
    """The owners who may have a workflow that this viewer can see, or None for everyone."""
    if viewer.owners is None:
        return None
    return sorted({*viewer.owners, *(grant.owner for grant in viewer.grants)})


def may_search_environment(viewer: Viewer) -> bool:
    """A job's environment can hold secrets, so only who could read the store's files may."""
    return viewer.owns_the_store


def may_export_without_limit(viewer: Viewer) -> bool:
    return viewer.owns_the_store


# Problems


def sees_problem_subject(viewer: Viewer, owner: str | None, link: str) -> bool:
    """Whether they see what a problem is about. One with an `owner` tells of that user's work."""
    shared = (pages.workflow(g.workflow_id, g.schedd) for g in viewer.grants if g.owner == owner)
    return owner is None or viewer.owns(owner) or link in shared


def sees_evidence(viewer: Viewer, is_private: bool) -> bool:
    """Private evidence, and the link that goes with it, can quote any user's paths or ads."""
    return viewer.is_admin or not is_private


def manages_problems(viewer: Viewer) -> bool:
    """Whether they may acknowledge and silence, and see notes, silences and who was told.

    With `access` as local that is anyone on the machine. Unlike a token, a silence grants nothing,
    is shown to every admin, and ends by itself.
    """
    return viewer.is_admin


def require_checks_jobs(viewer: Viewer) -> None:
    """A check shows a schedd's settings, and has the server evaluate any expression."""
    if not viewer.is_admin:
        raise Forbidden("Only an admin can have the server check a file. Check it on the schedd.")


def require_manages_problems(viewer: Viewer) -> None:
    if not manages_problems(viewer):
        raise Forbidden("Only an admin can acknowledge problems, or see and change silences.")


def require_manages_notices(viewer: Viewer) -> None:
    if not manages_problems(viewer):
        raise Forbidden("Only an admin can see and test the addresses for notices.")


def signature(viewer: Viewer) -> str:
    """The name under which their acknowledgements and silences are kept."""
    return viewer.login or ("the server's account" if viewer.owns_the_store else "a local user")


# Tokens and sharing


def require_sign_in_for_tokens(viewer: Viewer) -> None:
    """With `access` as local, anyone could otherwise make a token that outlasts that setting."""
    if viewer.login is None and not viewer.owns_the_store:
        raise Forbidden("This needs a sign-in. On the server, use `condorscope token`.")


def require_may_make_token(viewer: Viewer, login: str | None) -> None:
    """`login` is whose token it would be, or None for one of the site."""
    require_sign_in_for_tokens(viewer)
    if viewer.by_token:
        raise Forbidden("A token cannot make another. Sign in, and open /account.")
    if not viewer.is_admin and login != viewer.login:
        raise Forbidden("Only an admin can make a token for the site, or for another user.")


def manages_token_of(viewer: Viewer, login: str | None) -> bool:
    return viewer.is_admin or login == viewer.login


def session_login(viewer: Viewer) -> str | None:
    """Who is signed in, unless they came with a token, which has no session to end."""
    return None if viewer.by_token else viewer.login


def require_sign_in_for_sharing(viewer: Viewer) -> None:
    if viewer.login is None and not viewer.owns_the_store:
        raise Forbidden("This server has no sign-in, so there is nobody to share with.")


def require_may_share(viewer: Viewer, grant: Grant) -> None:
    if not viewer.owns(grant.owner):
        raise Forbidden(f"Only {grant.owner} can say who sees this workflow.")


def require_may_send_digest(viewer: Viewer) -> None:
    if not viewer.is_admin:
        raise Forbidden("Only an admin can send the digest.")


def manages_notices_of(viewer: Viewer, login: str | None) -> bool:
    return viewer.is_admin or (login is not None and login == viewer.login)


def needs_no_login(viewer: Viewer) -> bool:
    """Whether what they subscribe to stays theirs under any `access` setting."""
    return viewer.owns_the_store


def require_may_subscribe(viewer: Viewer, owners: Collection[str]) -> None:
    if not all(map(viewer.owns, owners)):
        raise Forbidden("You can be told only of your own jobs, or of a workflow shared with you.")


def schedds_of_agent(viewer: Viewer) -> tuple[str, ...]:
    """The schedds that this caller's token lets it answer for."""
    return viewer.speaks_for
