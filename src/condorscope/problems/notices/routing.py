"""Which of the admin's addresses is told of which problem."""

from collections.abc import Collection, Mapping, Sequence

from condorscope.model.errors import UsageError
from condorscope.model.problems import Problem
from condorscope.problems.catalog import BUILT_IN, nearest_rule
from condorscope.problems.notices.addresses import NoticeAddress, parse_notice_address
from condorscope.problems.rule import Rule
from condorscope.problems.rules import notices_failing
from condorscope.settings.schema import Settings
from condorscope.settings.sections.notify import NotifySettings, RouteSettings


def _check_urls(where: str, urls: Sequence[str]) -> None:
    for number, url in enumerate(urls, 1):
        try:
            parse_notice_address(url)
        except UsageError as error:
            raise UsageError(f"{where}[{number}]: {error}") from None


def check_notify_settings(settings: Settings, pools: Collection[str] | None) -> None:
    """Raises UsageError for an address, a rule or a pool that is mistyped. None is any pool."""
    notify, rules = settings.notify, [*BUILT_IN, *settings.rules]
    _check_urls("notify.urls", notify.urls)
    for number, route in enumerate(notify.routes, 1):
        where = f"notify.routes[{number}]"
        if not route.urls:
            raise UsageError(f"{where}.urls: give at least one address.")
        _check_urls(f"{where}.urls", route.urls)
        for name in (name for name in route.rules if name not in rules):
            nearest = nearest_rule(name, rules)
            raise UsageError(f"{where}.rules: {name!r} is no rule. Did you mean {nearest}?")
        for name in route.pools:
            if pools is not None and name not in pools:
                watched = ", ".join(pools)
                raise UsageError(f"{where}.pools: {name!r} is not watched. These are: {watched}.")


def _matches(route: RouteSettings, rule: Rule, pool: str | None) -> bool:
    is_for_rule = rule.name in route.rules if route.rules else rule.notifies
    return is_for_rule and (not route.pools or pool in route.pools)


class NoticeRoutes:
    """Applies `notify.urls` and `notify.routes`."""

    def __init__(self, notify: NotifySettings, rules: Mapping[str, Rule]) -> None:
        self._notify, self._rules = notify, rules
        self._known: dict[tuple[str, str | None], set[str]] = {}

    def _address_ids(self, rule: Rule, pool: str | None) -> set[str]:
        routes = [route for route in self._notify.routes if _matches(route, rule, pool)]
        urls = [url for route in routes for url in route.urls]
        if rule.notifies and not any(route.exclusive for route in routes):
            urls += self._notify.urls
        return {NoticeAddress(url).id for url in urls}

    def leads_to(self, problem: Problem, address: NoticeAddress) -> bool:
        if (rule := self._rules.get(problem.rule)) is None:
            return False
        # An address that is failing would hear of that only once it is over.
        if rule.name == notices_failing.RULE.name and problem.subject == address.name:
            return False
        if (key := (rule.name, problem.pool)) not in self._known:
            self._known[key] = self._address_ids(rule, problem.pool)
        return address.id in self._known[key]
