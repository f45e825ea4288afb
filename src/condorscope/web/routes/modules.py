"""The list of route modules, in the order of the menu. A new page adds one line here."""

from typing import NamedTuple


class RouteModule(NamedTuple):
    """A module in this folder that has a router named `routes`, and its entry in the menu."""

    name: str
    menu_title: str | None = None
    menu_address: str = ""


ROUTE_MODULES = (
    RouteModule("overview.endpoints", "Overview", "/"),
    RouteModule("machines.mosaic", "Mosaic", "/mosaic"),
    RouteModule("jobs.endpoints", "Jobs", "/jobs"),
    RouteModule("waiting.endpoints", "Waiting", "/waiting"),
    RouteModule("workflows.endpoints", "Workflows", "/workflows"),
    RouteModule("failures.endpoints", "Failures", "/failures"),
    RouteModule("machines.endpoints", "Machines", "/machines"),
    RouteModule("gpus.endpoints", "GPUs", "/gpus"),
    RouteModule("fair_share.endpoints", "Fair share", "/shares"),
    RouteModule("waste.endpoints", "Waste", "/waste"),
    RouteModule("accounting.endpoints", "Accounting", "/contributors"),
    RouteModule("probes", "Metrics", "/metrics"),
    RouteModule("search_box.endpoints"),
    RouteModule("account.sign_in"),
    RouteModule("account.tokens"),
    RouteModule("account.sharing"),
    RouteModule("agents"),
)
