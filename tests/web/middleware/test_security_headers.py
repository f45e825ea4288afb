import re

import pytest


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9888", 200),
        ("[::1]", 200),
        ("rebound.example", 400),
        ("localhost.example", 400),
        ("10.0.0.1", 400),
    ],
)
def test_a_foreign_host_header_is_refused(demo, host, status):
    for path in ("/", "/metrics", "/api/v1/status", "/static/style.css"):
        assert demo.http.get(path, headers={"Host": host}).status_code == status


def test_pages_forbid_outside_and_inline_scripts(demo):
    policy = demo.get("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'self';")
    assert "script-src" not in policy


def test_metrics_access_gives_totals_and_no_user(demo, serve):
    server = serve("--demo", "--demo-cores", 400, "--access", "metrics")
    assert server.api("status")["queues"]["total"]["jobs"]["jobs"] > 0
    assert server.scrape().value("pool_up") == 1
    for path in ("/", "/api/v1/status"):
        assert "astro" in demo.get(path).text
        assert "astro" not in server.get(path).text


def test_a_wrong_address_gets_a_plain_answer(demo):
    assert "The pools are: demo." in demo.get("/api/v1/status", 404, pool="x").json()["detail"]
    assert "&lt;b&gt;" in demo.get("/", 404, pool="<b>").text
    assert "Simulated pool" in demo.get("/nowhere", 404).text


def test_metrics_access_refuses_every_route_that_is_not_known_to_give_only_totals(serve):
    server = serve("--demo", "--demo-cores", 50, "--access", "metrics")
    totals = {"/metrics", "/healthz", "/readyz", "/api/v1/status", "/api/v1/trends"}
    paths = {path for path, own in server.api("openapi.json")["paths"].items() if "get" in own}
    paths -= totals
    assert paths
    for path in paths:
        path = re.sub(r"\{\w+\}", "1.0", path.replace("{form}", "csv"))
        assert server.get(path, None, machine="any").status_code == 403, path
        assert server.get(path.removeprefix("/api/v1"), None).status_code in (403, 404, 405), path
    server.get("/api/v1/trends", 403, owner="astro")
