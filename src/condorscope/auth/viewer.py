"""Who is asking. This is the one place that decides what they may see."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from condorscope.model.errors import Forbidden, NotSignedIn


@dataclass(frozen=True)
class Grant:
    """The jobs of one workflow."""

    schedd: str
    owner: str
    # As in its jobs' `workflow_id`.
    workflow_id: str
    # For a burst of condor_run jobs, which all have one id: its first and last cluster.
    clusters: tuple[int, int] | None = None

    def covers(self, job: Mapping[str, Any]) -> bool:
        if (job["schedd"], job["owner"]) != (self.schedd, self.owner):
            return False
        if self.clusters and not self.clusters[0] <= (job["cluster_id"] or -1) <= self.clusters[1]:
            return False
        runs_it = job["role"] == "dagman" and self.workflow_id == f"dag:{job['cluster_id']}"
        return runs_it or job["workflow_id"] == self.workflow_id


@dataclass(frozen=True)
class Viewer:
    # Users, jobs, machines and addresses, rather than only totals.
    sees_details: bool = False
    sees_totals: bool = False
    sees_accounting: bool = False
    sees_metrics: bool = False
    # Whose commands, paths, ads and logs they see. None is everyone's.
    owners: frozenset[str] | None = frozenset()
    grants: tuple[Grant, ...] = ()
    login: str | None = None
    # They came with a token, and so may make no other.
    by_token: bool = False
    # The schedds whose agent they are.
    speaks_for: tuple[str, ...] = ()
    # They came through the socket in the data folder, so they could read its files too.
    owns_the_store: bool = False
    # Signing in could show them more.
    could_sign_in: bool = False

    def require(self, allowed: bool) -> None:
        if allowed:
            return
        if self.could_sign_in:
            raise NotSignedIn("Sign in, or send a token: `condorscope login` saves one.")
        if self.by_token:
            raise Forbidden("This token is not for that.")
        raise Forbidden("This server's `access` setting does not offer that.")

    def require_details(self) -> None:
        self.require(self.sees_details)

    @property
    def is_admin(self) -> bool:
        return self.owners is None

    def owns(self, owner: str | None) -> bool:
        return self.owners is None or owner in self.owners

    def sees_job(self, job: Mapping[str, Any]) -> bool:
        return self.owns(job["owner"]) or any(grant.covers(job) for grant in self.grants)


def member(**more: Any) -> Viewer:
    return Viewer(True, True, True, True, **more)


STORE_OWNER = member(owners=None, owns_the_store=True)
LOCAL_USER = member(owners=None)
STRANGER = Viewer(sees_totals=True, sees_metrics=True)
PUBLIC = Viewer(sees_totals=True, sees_accounting=True)
NOBODY = Viewer()
