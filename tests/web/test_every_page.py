"""Each kind of page, full and empty: its status, times, layout, accessibility and links."""

from html.parser import HTMLParser

import pytest

from condorscope.web import links
from condorscope.web.page_address import is_page
from condorscope.web.zones import ZONE_COOKIE
from tests.support import layout
from tests.support.accessibility import violations
from tests.support.command import Server, condorscope
from tests.support.needs import eventually
from tests.support.pages import NAMED_PAGES, PAGE_ROUTES, PLAIN_PAGES, SIGN_IN_PAGES

# Every other address must answer with 200.
REFUSED = {"/nowhere": 404, "/jobs?constraint=a=1": 400}
PASSWORD = "long password"


def faults_of(page, axe, server, paths):
    """Opens each page in Tokyo: on a laptop in the light theme, then on a phone in the dark one."""
    faults = []
    layout.set_browser_zone(page, "Asia/Tokyo")
    page.context.add_cookies([{"name": ZONE_COOKIE, "value": "Asia/Tokyo", "url": server.url}])
    for path in paths:
        page.set_viewport_size(layout.LAPTOP)
        page.emulate_media(color_scheme="light")
        status = page.goto(server.url + path).status
        found = [*layout.times_in_utc(page), *layout.overlapping_labels(page)]
        found += violations(page, axe)
        layout.resize(page, layout.PHONE)
        found += [*layout.overflows(page), *layout.overlapping_labels(page)]
        page.emulate_media(color_scheme="dark")
        found += violations(page, axe, runOnly=["color-contrast"])
        if status != REFUSED.get(path, 200):
            found.append(f"status {status}")
        if not page.locator("#find").count() and path != "/login":
            found.append("no search box")
        if path in REFUSED:
            page.complaints[:] = [s for s in page.complaints if f"status of {status}" not in s]
        faults += (f"{path}: {fault}" for fault in found)
    return "\n".join(faults)


def demo_pages(server):
    """Returns an address for each kind of page that a running demo has."""

    def a_job(**filters):
        return eventually(lambda: server.api("jobs", limit=1, **filters)["jobs"])[0]

    jobs = [a_job(status=status) for status in ("idle", "held", "completed")]
    node = a_job(owner="astro", role="work", status="running")
    dag = links.workflow(node["workflow_id"], node["schedd"])
    problem = eventually(lambda: server.api("problems", only_open=True)["problems"])[0]
    return [
        *PLAIN_PAGES,
        *NAMED_PAGES,
        *(links.job(job["global_job_id"]) for job in jobs),
        *(dag, f"{dag}?node={node['dag_node']}", links.logs(node["global_job_id"])),
        *("/machines/gpu002.demo.example", "/find?q=e", "/waste?resource=memory_bytes"),
        *(links.problem(problem["id"]), "/shares?name=hep@demo.example"),
        *("/?at=1h", "/mosaic?at=1h", "/machines/gpu002.demo.example?at=1h", "/?at=1y"),
        *("/?since=30h", "/?since=1y", "/explore?by=owner&per=hour&since=24h"),
        *REFUSED,
    ]


def test_each_route_of_a_page_has_an_address_here(demo):
    paths = [address.partition("?")[0] for address in (*demo_pages(demo), *SIGN_IN_PAGES)]
    assert {"/", "/jobs", "/sites"} < set(PLAIN_PAGES)
    assert [r.path for r in PAGE_ROUTES if not any(map(r.path_regex.match, paths))] == []


def test_full(page, axe, demo):
    faults = faults_of(page, axe, demo, demo_pages(demo))
    assert not faults, faults


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """A pool that answers, and has nothing."""
    log = tmp_path_factory.mktemp("empty") / "log"
    server = Server(log, "--demo", "--demo-cores", 0)
    eventually(lambda: server.api("status")["history"]["behind"] == [])
    yield server
    server.stop()


def test_empty(page, axe, empty):
    faults = faults_of(page, axe, empty, [*PLAIN_PAGES, *NAMED_PAGES])
    assert not faults, faults


def test_signing_in(page, axe, serve, tmp_path):
    data = "--data", tmp_path / "data"
    server = serve("--demo", "--demo-cores", 0, "--access", "users", *data)
    condorscope("user", "add", "jo", *data, stdin=f"{PASSWORD}\n".encode())
    faults = faults_of(page, axe, server, ["/login"])
    page.get_by_label("Name").fill("jo")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_selector("#account")
    faults += faults_of(page, axe, server, ["/account"])
    assert not faults, faults


class Addresses(HTMLParser):
    """Collects every href, src and action of a page."""

    def __init__(self, html):
        super().__init__()
        self.found = set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.found |= {value for name, value in attributes if name in ("href", "src", "action")}


def test_every_address_has_the_path_prefix_once_and_keeps_the_chosen_zone(serve, tmp_path):
    data = "--data", tmp_path / "data"
    prefixed = {"CONDORSCOPE_PATH_PREFIX": "/scope"}
    server = serve("--demo", "--demo-cores", 400, "--access", "users", *data, environment=prefixed)
    condorscope("user", "add", "astro", *data, stdin=f"{PASSWORD}\n".encode())
    signed_in = server.http.post("/scope/login", data={"login": "astro", "password": PASSWORD})
    # The cookie is for /scope only, and `server.api` asks as a proxy that takes the prefix off.
    server.http.headers["Cookie"] = signed_in.headers["Set-Cookie"].partition(";")[0]
    for path in (*demo_pages(server), *SIGN_IN_PAGES):
        zoned = f"/scope{path}{'&' if '?' in path else '?'}time_zone=Asia/Tokyo"
        found = Addresses(server.get(zoned, REFUSED.get(path, 200)).text).found
        to_pages = [a for a in found if a.startswith("/") and is_page(a.removeprefix("/scope"))]
        unzoned = [a for a in to_pages if a.count("?") != 1 or "time_zone=Asia%2FTokyo" not in a]
        assert unzoned == [] or path == "/nowhere", path
        assert "/scope/static/style.css" in found
        strays = [a for a in found if not a.startswith(("/scope/", "?", "#"))]
        assert [*strays, *(a for a in found if a.startswith("/scope/scope"))] == [], path
