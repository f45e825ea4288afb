"""Who is asking. This is the one place that decides what they may see."""

from dataclasses import dataclass

from condorscope.model.failure import Forbidden
from condorscope.settings.schema import Settings


@dataclass(frozen=True)
class Viewer:
    # Users, jobs, machines and addresses, rather than only totals.
    sees_details: bool
    # They came through the socket in the data folder, so they could read its files too.
    owns_the_store: bool = False

    def require_details(self) -> None:
        if not self.sees_details:
            raise Forbidden(
                'This server offers only /metrics and totals, since its `access` is "metrics".'
            )


STORE_OWNER = Viewer(sees_details=True, owns_the_store=True)
LOCAL_USER = Viewer(sees_details=True)
STRANGER = Viewer(sees_details=False)


def viewer_for(settings: Settings) -> Viewer:
    """The mode holds on loopback too: a proxy there could be anyone's way in."""
    return LOCAL_USER if settings.access == "local" else STRANGER
