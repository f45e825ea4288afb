"""Who is asking, and which rights they have. `policy.py` says what follows from those rights."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Grant:
    """The right to see the jobs of one workflow, which its owner has shared."""

    schedd: str
    owner: str
    # As in its jobs' `workflow_id`.
    workflow_id: str
    # For a burst of condor_run jobs, which all have one id: its first and last cluster.
    clusters: tuple[int, int] | None = None


@dataclass(frozen=True)
class Viewer:
    """The person or program behind one request. Only `auth` reads these fields."""

    # Users, jobs, machines and addresses, rather than only totals.
    sees_details: bool = False
    sees_totals: bool = False
    sees_accounting: bool = False
    sees_metrics: bool = False
    # Whose commands, paths, ads and logs they see. None is everyone's.
    owners: frozenset[str] | None = frozenset()
    grants: tuple[Grant, ...] = ()
    # Those that were taken back lately. They let nothing be seen, and only explain a refusal.
    ended_grants: tuple[Grant, ...] = ()
    login: str | None = None
    # They came with a token, and so may make no other.
    by_token: bool = False
    # The schedds whose agent they are.
    speaks_for: tuple[str, ...] = ()
    # They came through the socket in the data folder, so they could read its files too.
    owns_the_store: bool = False
    # Signing in could show them more.
    could_sign_in: bool = False

    @property
    def is_admin(self) -> bool:
        return self.owners is None

    def owns(self, owner: str | None) -> bool:
        """Whether jobs with that Owner attribute count as this viewer's own."""
        return self.owners is None or owner in self.owners


def member(**more: Any) -> Viewer:
    """A viewer who may open every page. `more` says whose jobs are theirs."""
    return Viewer(True, True, True, True, **more)


STORE_OWNER = member(owners=None, owns_the_store=True)
LOCAL_USER = member(owners=None)
STRANGER = Viewer(sees_totals=True, sees_metrics=True)
PUBLIC = Viewer(sees_totals=True, sees_accounting=True)
NOBODY = Viewer()
