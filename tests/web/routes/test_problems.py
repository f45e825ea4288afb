"""The problem log's routes and pages, on a log that the tests write."""

import html
import re
import time
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

from playwright.sync_api import expect
from starlette.testclient import TestClient

from condorscope.auth.viewer import Grant
from condorscope.collect.freshness import clock
from condorscope.collect.trend_samples import sample_pools
from condorscope.model.causes import Cause, Failure
from condorscope.model.errors import StoreError
from condorscope.model.problems import SubjectKind, Telling
from condorscope.model.units.times import moment
from condorscope.problems.timeline import unrecorded
from condorscope.server import offline_services
from condorscope.settings.schema import Settings
from condorscope.web.app import create_app
from tests.support.ads import ScriptedPool, snapshot_of
from tests.support.needs import eventually_passes
from tests.support.problem_log import logged, problem
from tests.support.scrape import Scrape

SECRET, HOUR = "xyzzy", 3600
MARKUP = '<img src=x onerror="1">'
MISSING, DOWN = "HTCondorMachineMissing", "HTCondorScheddDown"


@contextmanager
def site_of(store, problems, **settings):
    settings = Settings(**{"access": "users", "sign_in": {"admins": ["carol"]}} | settings)
    with offline_services(settings, store) as services:
        logged(services.problems, problems)
        app = create_app(services)

        def client(login=None, purpose="user"):
            _, secret = services.accounts.add_token("test", purpose, login, [], None)
            headers = {"Authorization": f"Bearer {secret}"}
            return TestClient(app, "http://localhost", headers=headers)

        yield SimpleNamespace(
            admin=client("carol"),
            client=client,
            anyone=TestClient(app, "http://localhost"),
            services=services,
        )


def listed(client, **parameters):
    answer = client.get("/api/v1/problems", params=parameters)
    assert answer.status_code == 200, answer.text
    return [each["id"] for each in answer.json()["problems"]]


def words(client, path):
    answer = client.get(path)
    assert answer.status_code == 200, answer.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", answer.text)).split())


def a_night():
    return [
        problem("node", MISSING, "node1", 2 * HOUR),
        problem("down", DOWN, "ap", 5 * HOUR, kind=SubjectKind.SCHEDD, severity="critical"),
        problem("night", DOWN, "ap", 9 * HOUR, 8 * HOUR, SubjectKind.SCHEDD, severity="critical"),
        problem("old", MISSING, "node10", 80 * HOUR, 70 * HOUR, pool="other"),
    ]


def test_open_problems_come_first_and_a_range_and_filters_narrow_them(embedded):
    with site_of(embedded, a_night()) as site:
        assert listed(site.admin) == ["down", "node", "night"]
        assert listed(site.admin, only_open=True) == ["down", "node"]
        assert listed(site.admin, since="7d", until="6h") == ["night", "old"]
        assert listed(site.admin, since="7d", rule=MISSING.lower()) == ["node", "old"]
        assert listed(site.admin, since="7d", pool="other") == ["old"]
        assert listed(site.admin, since="7d", subject="NODE10") == ["old"]
        page = site.admin.get("/api/v1/problems?limit=1&offset=1").json()
        assert (page["found"], [each["id"] for each in page["problems"]]) == (3, ["node"])
        spells = site.admin.get("/api/v1/problems/down").json()["other_spells"]
        assert [each["id"] for each in spells] == ["night"]
        assert "after 1 h." in words(site.admin, "/problems/night")
        # Its schedd is no longer watched, and its page still has its problems.
        assert "ap is in trouble" in words(site.admin, "/schedds/ap")
        assert site.admin.get("/schedds/node").status_code == 404


def test_bad_input_is_refused_in_words_and_odd_ranges_still_show(embedded):
    with site_of(embedded, a_night()) as site:
        for query in ("since=soon", "since=1h&until=2h", "limit=10001", "offset=-1"):
            assert site.admin.get(f"/api/v1/problems?{query}").status_code == 400
        assert f"Did you mean {DOWN}?" in site.admin.get("/problems?rule=schedd_dwn").text
        assert site.admin.get("/problems/none").status_code == 404
        for query in ("since=1970", "since=now", "since=9999", "until=1970", "offset=500"):
            assert "node1 is in trouble" in words(site.admin, f"/problems?{query}")


def test_500_missing_machines_are_one_row_and_one_bar(embedded):
    lost = [problem(f"m{n}", MISSING, f"node{n}", HOUR + n) for n in range(500)]
    with site_of(embedded, lost) as site:
        page = site.admin.get("/problems").text
    assert page.count('<td class="what">') == page.count('title="500 problems, from') == 1
    assert "<summary>500 machines are missing</summary>" in page
    assert len(re.findall(r'href="/problems/m\d+"', page)) == 500


def test_what_could_not_be_seen_is_unknown_and_its_length_a_bound(embedded):
    now = time.time()
    blind = problem("blind", MISSING, "node1", 5 * HOUR, now=now, unknown_since=moment(now - HOUR))
    unseen = replace(blind, id="unseen", subject="node2", until=moment(now))
    with site_of(embedded, [blind, unseen]) as site:
        page, scrape = words(site.admin, "/problems"), Scrape(site.admin.get("/metrics").text)
        assert "ended unseen, between" in words(site.admin, "/problems/unseen")
    assert "Now 1 unknown" in page
    assert [scrape.value("problems", rule=MISSING, state=s) for s in ("open", "unknown")] == [0, 1]
    assert "at least 4 h" in page
    assert "at most 5 h" in page


def test_the_timeline_shows_when_nothing_was_recorded(embedded):
    end = time.time() // HOUR * HOUR - HOUR
    for hours_back in (1, 2, 5):
        start = end - hours_back * HOUR
        for second in range(0, HOUR, 1800):
            embedded.trends.add_samples(
                start + second, 1800, 1800, sample_pools(snapshot_of(lab=ScriptedPool([])), clock())
            )
    gaps = unrecorded(embedded.trends, (moment(end - 4.7 * HOUR), moment(end)), None, 60)
    assert [(gap.since, gap.until) for gap in gaps] == [
        (moment(end - 4 * HOUR), moment(end - 2 * HOUR))
    ]


def test_the_demos_charts_mark_its_past_and_its_log_agrees_with_its_overview(page, demo):
    def agrees():
        found = demo.api("problems", only_open=True)["problems"]
        holding = {each["rule"] for each in demo.api("status")["attention"]}
        assert MISSING in {each["rule"] for each in found} <= holding
        assert "is down" in demo.get("/").text

    eventually_passes(agrees)
    page.goto(demo.url)
    page.wait_for_selector("#chart-jobs .shapelayer path", state="attached")
    marked = page.evaluate("document.getElementById('chart-jobs').data.at(-1)")
    (down,) = demo.api("problems", rule=DOWN)["problems"]
    label = down["summary"][:39] + "…"
    assert marked["x"][marked["text"].index(label)] == down["since"][:19]
    page.get_by_role("link", name="See them in the log").click()
    page.locator(f'.lane[data-rule="{DOWN}"] a').click()
    page.get_by_role("link", name=down["subject"], exact=True).click()
    expect(page.locator("#problem-table")).to_contain_text(down["summary"])


def test_with_the_store_down_open_problems_show_from_memory(embedded, monkeypatch):
    def fail(*_):
        raise StoreError(Failure(Cause.OVERDUE))

    with site_of(embedded, a_night()) as site:
        monkeypatch.setattr(embedded.problems.months, "load", fail)
        monkeypatch.setattr(embedded.trends, "means", fail)
        page = words(site.admin, "/problems")
        assert "Now 2 open" in page
        assert "The store cannot be used" in page
        assert site.admin.get("/problems/down").status_code == 200
        assert site.admin.get("/problems/filed").status_code == 503


def private_problems():
    told = [Telling("opened", f"mailto://{SECRET}", moment(time.time()))]
    return [
        problem(
            *(
                "dag",
                "HTCondorWorkflowStuck",
                f"dag:7 on {SECRET}",
                HOUR,
                None,
                SubjectKind.WORKFLOW,
            ),
            owner="alice",
            evidence=[SECRET],
            link=f"/workflows/{SECRET}/dag:7",
        ),
        problem(
            *("own", "Restarting", "lab", HOUR, None, SubjectKind.POOL),
            has_private_evidence=True,
            evidence=[SECRET],
            link=f"/jobs?constraint={SECRET}",
        ),
        problem("told", MISSING, "node1", HOUR, told=told),
    ]


def test_others_learn_nothing_private_also_not_through_a_filter(embedded):
    rules = {"Restarting": {"jobs": f'Args == "{SECRET}"'}}
    with site_of(embedded, private_problems(), rules=rules) as site:
        site.admin.post("/api/v1/problems/told/acknowledgement", json={"note": SECRET})
        site.admin.post(
            "/api/v1/silences", json={"subject": "node1", "seconds": 60, "note": SECRET}
        )
        alice, bob = site.client("alice"), site.client("bob")
        paths = ["/problems", "/problems/dag", "/problems/own", "/problems/told"]
        for path in (*paths, *(f"/api/v1{each}" for each in paths)):
            assert SECRET in site.admin.get(path).text, path
            assert not re.search(f"{SECRET}|alice|carol|<form[^>]*post", bob.get(path).text), path
        assert "A workflow is stuck" in words(bob, "/problems")
        assert (listed(alice, subject=SECRET), listed(bob, subject=SECRET)) == (["dag"], [])
        assert bob.get(f"/schedds/{SECRET}").status_code == 404
        seen = bob.get("/api/v1/problems/told").json()["problem"]
        assert (seen["silenced"], seen["acknowledged"]) == (True, True)
        site.services.accounts.share(Grant(SECRET, "alice", "dag:7"), "dag:7", ["bob"])
        assert listed(bob, subject=SECRET) == ["dag"]


def test_only_an_admin_changes_anything_and_only_from_this_site(embedded):
    with site_of(embedded, a_night()) as site:
        wanted = {"rule": DOWN, "seconds": 60}
        key = site.admin.post("/api/v1/silences", json=wanted).json()["silence"]["id"]
        changes = [
            ("POST", "/api/v1/silences", {"json": wanted}),
            ("POST", "/api/v1/addresses/any/test", {}),
            ("POST", "/addresses/test", {"data": {"address": "any"}}),
            ("POST", "/api/v1/problems/down/acknowledgement", {"json": {}}),
            ("POST", "/silences", {"data": {"rule": DOWN, "for": "1h"}}),
            ("POST", "/problems/down", {"data": {}}),
            ("DELETE", f"/api/v1/silences/{key}", {}),
        ]
        forged = {"Sec-Fetch-Site": "cross-site"}
        for method, path, body in changes:
            for client in (site.client("bob"), site.client(purpose="metrics")):
                assert client.request(method, path, **body).status_code == 403
            assert site.anyone.request(method, path, **body).status_code == 401
            assert site.admin.request(method, path, headers=forged, **body).status_code == 403
        for path in "/api/v1/silences", "/api/v1/addresses":
            assert site.client("bob").get(path).status_code == 403
        assert 'id="addresses"' not in site.client("bob").get("/problems").text
        assert [each["by"] for each in site.admin.get("/api/v1/silences").json()] == ["carol"]


def test_the_forms_acknowledge_and_silence_and_text_stays_text(embedded):
    marked = problem("node", MISSING, MARKUP, HOUR, evidence=[MARKUP])
    with site_of(embedded, [marked, *a_night()[1:]], access="local") as site:
        local = site.anyone

        def silenced():
            found = local.get("/api/v1/problems?only_open=true").json()["problems"]
            return [each["id"] for each in found if each["silenced"]]

        assert "By a local user" in local.post("/problems/node", data={"note": MARKUP}).text
        form = {"problem": "node", "rule": DOWN, "subject": MARKUP, "for": "2h", "note": MARKUP}
        assert local.post("/silences", data=form | {"every": "rule"}).url.path == "/problems/node"
        assert silenced() == ["node"]
        for path in ("/problems", "/problems/node", f"/problems?subject={MARKUP}"):
            assert "<img src=x" not in local.get(path).text
            assert MARKUP in words(local, path)
        (silence,) = local.get("/api/v1/silences").json()
        local.post("/silences", data={"end": silence["id"]})
        assert silenced() == []
        for wrong in ({"for": "soon"}, {"for": "2y"}, {"rule": "", "subject": " "}, {"rule": "x"}):
            assert local.post("/silences", data=form | wrong).status_code == 400


def test_a_silence_of_no_real_length_is_refused(embedded):
    with site_of(embedded, []) as site:
        site.admin.headers["Content-Type"] = "application/json"
        for seconds in ("NaN", "Infinity", "-1", "0", "1e300"):
            body = f'{{"rule": "{DOWN}", "seconds": {seconds}}}'
            assert site.admin.post("/api/v1/silences", content=body).status_code == 400
