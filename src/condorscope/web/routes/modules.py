"""The list of route modules, in the order of the menu. A new page adds one line here."""

from enum import StrEnum
from typing import NamedTuple

from condorscope.auth import policy
from condorscope.auth.viewer import Viewer


class Group(StrEnum):
    """The headings of the menu, in their order."""

    POOL = "Pool"
    JOBS = "Jobs"
    MACHINES = "Machines"
    ACCOUNTING = "Accounting"
    MORE = "More"


class RouteModule(NamedTuple):
    """A module in this folder that has a router named `routes`, and an entry in the menu.

    A module with several pages can have a line for each.
    """

    name: str
    menu_title: str | None = None
    menu_address: str = ""
    group: Group = Group.MORE


class MenuEntry(NamedTuple):
    """A link in the menu. `current` is its `aria-current`."""

    title: str
    address: str
    current: str | None


ROUTE_MODULES = (
    RouteModule("overview.endpoints", "Overview", "/", Group.POOL),
    RouteModule("problems.endpoints", "Problems", "/problems", Group.POOL),
    RouteModule("fair_share.endpoints", "Fair share", "/shares", Group.POOL),
    RouteModule("digest.endpoints", "Digest", "/digest", Group.POOL),
    RouteModule("jobs.endpoints", "Jobs", "/jobs", Group.JOBS),
    RouteModule("workflows.endpoints", "Workflows", "/workflows", Group.JOBS),
    RouteModule("waiting.endpoints", "Waiting", "/waiting", Group.JOBS),
    RouteModule("failures.endpoints", "Failures", "/failures", Group.JOBS),
    RouteModule("waste.endpoints", "Waste", "/waste", Group.JOBS),
    RouteModule("explore.endpoints", "Explore", "/explore", Group.JOBS),
    RouteModule("forecasts.endpoints", "Forecasts", "/forecasts", Group.JOBS),
    RouteModule("machines.endpoints", "Machines", "/machines", Group.MACHINES),
    RouteModule("machines.mosaic", "Mosaic", "/mosaic", Group.MACHINES),
    RouteModule("gpus.endpoints", "GPUs", "/gpus", Group.MACHINES),
    RouteModule("accounting.endpoints", "Contributors", "/contributors", Group.ACCOUNTING),
    RouteModule("accounting.endpoints", "Sites", "/sites", Group.ACCOUNTING),
    RouteModule("accounting.endpoints", "Projects", "/projects", Group.ACCOUNTING),
    RouteModule("accounting.endpoints", "Map", "/map", Group.ACCOUNTING),
    RouteModule("accounting.endpoints", "Report", "/report", Group.ACCOUNTING),
    RouteModule("digest.endpoints", "Advice by mail", "/advice"),
    RouteModule("probes", "Metrics", "/metrics"),
    RouteModule("explore.answers"),
    RouteModule("notices.endpoints"),
    RouteModule("batches"),
    RouteModule("check"),
    RouteModule("problems.changes"),
    RouteModule("schedds.endpoints"),
    RouteModule("search_box.endpoints"),
    RouteModule("account.sign_in"),
    RouteModule("account.own_page"),
    RouteModule("account.tokens"),
    RouteModule("account.sharing"),
    RouteModule("account.subscriptions"),
    RouteModule("agents"),
)


def menu(viewer: Viewer, path: str) -> dict[Group, list[MenuEntry]]:
    """Returns the entries that a viewer may open, under those groups that have any."""
    groups: dict[Group, list[MenuEntry]] = {group: [] for group in Group}
    for _, title, address, group in ROUTE_MODULES:
        if title and policy.may_open(viewer, address):
            is_within = address != "/" and path.startswith(address)
            current = "page" if path == address else "true" if is_within else None
            groups[group].append(MenuEntry(title, address, current))
    return {group: entries for group, entries in groups.items() if entries}
