"""The pages that the application's routers offer, so that no test keeps a list of them."""

import pkgutil
from importlib import import_module

from condorscope.web import links, routes

_NOT_PAGES = ("/api/", "/owner/", "/metrics", "/healthz", "/readyz")


def _get_routes():
    for module in pkgutil.walk_packages(routes.__path__, f"{routes.__name__}."):
        if router := getattr(import_module(module.name), "routes", None):
            for route in router.routes:
                if "GET" in route.methods:
                    yield route


GET_ROUTES = list(_get_routes())
PAGE_ROUTES = [route for route in GET_ROUTES if not route.path.startswith(_NOT_PAGES)]
# These exist only on a server that takes passwords.
SIGN_IN_PAGES = ["/login", "/account"]
# The pages whose path has no parameter.
PLAIN_PAGES = sorted({r.path for r in PAGE_ROUTES if "{" not in r.path} - set(SIGN_IN_PAGES))
# The pages of names that the demo has.
NAMED_PAGES = [
    links.user("chem"),
    links.schedd("ap1.demo.example"),
    links.site("Main-Campus"),
    links.project("SkySurvey"),
    links.contributor("Lakeside College"),
]
