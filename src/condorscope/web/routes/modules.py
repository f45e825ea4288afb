"""The list of route modules, in the order of the menu. A new page adds one line here."""

from collections.abc import Iterator
from typing import NamedTuple

from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.web import links


class RouteModule(NamedTuple):
    """A module in this folder that has a router named `routes`, and its entry in the menu."""

    name: str
    menu_title: str | None = None
    menu_address: str = ""
    # The starts of other pages' addresses, on which this entry is marked too.
    also_under: tuple[str, ...] = ()


ROUTE_MODULES = (
    RouteModule("overview.endpoints", "Overview", "/"),
    RouteModule("problems.endpoints", "Problems", "/problems"),
    RouteModule("machines.mosaic", "Mosaic", "/mosaic"),
    RouteModule("jobs.endpoints", "Jobs", "/jobs"),
    RouteModule("explore.endpoints", "Explore", "/explore"),
    RouteModule("waiting.endpoints", "Waiting", "/waiting"),
    RouteModule("workflows.endpoints", "Workflows", "/workflows"),
    RouteModule("failures.endpoints", "Failures", "/failures"),
    RouteModule("machines.endpoints", "Machines", "/machines"),
    RouteModule("gpus.endpoints", "GPUs", "/gpus"),
    RouteModule("fair_share.endpoints", "Fair share", "/shares"),
    RouteModule("waste.endpoints", "Waste", "/waste"),
    RouteModule("accounting.endpoints", "Accounting", "/contributors", links.ACCOUNTING),
    RouteModule("probes", "Metrics", "/metrics"),
    RouteModule("explore.answers"),
    RouteModule("notices.endpoints"),
    RouteModule("batches"),
    RouteModule("forecasts.endpoints"),
    RouteModule("problems.changes"),
    RouteModule("schedds.endpoints"),
    RouteModule("search_box.endpoints"),
    RouteModule("account.sign_in"),
    RouteModule("account.tokens"),
    RouteModule("account.sharing"),
    RouteModule("account.subscriptions"),
    RouteModule("digest.endpoints"),
    RouteModule("agents"),
)


def menu(viewer: Viewer, path: str) -> Iterator[tuple[str, str, str | None]]:
    """The entries that a viewer may open: the title, the address, and its `aria-current`."""
    for _, title, address, also_under in ROUTE_MODULES:
        if title and policy.may_open(viewer, address):
            is_within = address != "/" and path.startswith((address, *also_under))
            yield title, address, "page" if path == address else "true" if is_within else None
