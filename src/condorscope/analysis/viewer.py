"""Who is asking. This is the one place that decides what they may see."""

from dataclasses import dataclass

from condorscope.settings.schema import Settings


@dataclass(frozen=True)
class Viewer:
    # Users, jobs, machines and addresses, rather than only totals.
    sees_details: bool


LOCAL_USER = Viewer(sees_details=True)
STRANGER = Viewer(sees_details=False)


def viewer_for(settings: Settings) -> Viewer:
    """The mode holds on loopback too: a proxy there could be anyone's way in."""
    return LOCAL_USER if settings.access == "local" else STRANGER
