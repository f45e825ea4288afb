"""The list of route modules, in the order of the menu. A new page adds one line here."""

from enum import StrEnum
from typing import NamedTuple

from condorscope.auth import policy
from condorscope.auth.viewer import Viewer


class MenuGroup(StrEnum):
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
    group: MenuGroup = MenuGroup.MORE


class MenuEntry(NamedTuple):
    """A link in the menu. `current` is its `aria-current`."""

    title: str
    address: str
    current: str | None


ROUTE_MODULES = (
    # A command loads the modules in this order, as far as it needs them. This one is quick.
    RouteModule("account.tokens"),
    RouteModule("overview.endpoints", "Overview", "/", MenuGroup.POOL),
    RouteModule("problems.endpoints", "Problems", "/problems", MenuGroup.POOL),
    RouteModule("fair_share.endpoints", "Fair share", "/shares", MenuGroup.POOL),
    RouteModule("digest.endpoints", "Digest", "/digest", MenuGroup.POOL),
    RouteModule("jobs.endpoints", "Jobs", "/jobs", MenuGroup.JOBS),
    RouteModule("workflows.endpoints", "Workflows", "/workflows", MenuGroup.JOBS),
    RouteModule("waiting.endpoints", "Waiting", "/waiting", MenuGroup.JOBS),
    RouteModule("failures.endpoints", "Failures", "/failures", MenuGroup.JOBS),
    RouteModule("waste.endpoints", "Waste", "/waste", MenuGroup.JOBS),
    RouteModule("explore.endpoints", "Explore", "/explore", MenuGroup.JOBS),
    RouteModule("forecasts.endpoints", "Forecasts", "/forecasts", MenuGroup.JOBS),
    RouteModule("machines.endpoints", "Machines", "/machines", MenuGroup.MACHINES),
    RouteModule("machines.mosaic", "Mosaic", "/mosaic", MenuGroup.MACHINES),
    RouteModule("gpus.endpoints", "GPUs", "/gpus", MenuGroup.MACHINES),
    RouteModule("accounting.endpoints", "Contributors", "/contributors", MenuGroup.ACCOUNTING),
    RouteModule("accounting.endpoints", "Sites", "/sites", MenuGroup.ACCOUNTING),
    RouteModule("accounting.endpoints", "Projects", "/projects", MenuGroup.ACCOUNTING),
    RouteModule("accounting.endpoints", "Map", "/map", MenuGroup.ACCOUNTING),
    RouteModule("accounting.endpoints", "Report", "/report", MenuGroup.ACCOUNTING),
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
    RouteModule("account.sharing"),
    RouteModule("account.subscriptions"),
    RouteModule("agents"),
)


def menu(viewer: Viewer, path: str) -> dict[MenuGroup, list[MenuEntry]]:
    """Returns the entries that a viewer may open, under those groups that have any."""
    groups: dict[MenuGroup, list[MenuEntry]] = {group: [] for group in MenuGroup}
    for _, title, address, group in ROUTE_MODULES:
        if title and policy.may_open(viewer, address):
            is_within = address != "/" and path.startswith(address)
            current = "page" if path == address else "true" if is_within else None
            groups[group].append(MenuEntry(title, address, current))
    return {group: entries for group, entries in groups.items() if entries}
