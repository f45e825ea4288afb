"""The Explore page and the ready questions in a browser, over a few known jobs."""

import re
import socket
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from tests.support.accessibility import violations
from tests.support.ads import NOW, Expr, batch, finished
from tests.support.command import Server

MARKUP = "<img src=x onerror=alert(1)>"
DAY = 86400
FAILED = {"NumHoldsByReason": Expr("[ TransferInputError = 1 ]")}
# Job N ended N // 3 days before NOW, which is on 2026-09-21.
ADS = [
    finished(
        n,
        Owner="bob" if n % 2 else "alice",
        Tag=MARKUP if n < 3 else "plain",
        Size=10 * n + 5,
        CompletionDate=NOW - n // 3 * DAY,
        QDate=NOW - 9 * DAY,
        MachineAttrSite0=MARKUP,
        TransferInputStats=Expr("[ CedarSizeBytesTotal = 1024 ]"),
        **FAILED if n in (4, 5) else {},
    )
    for n in range(1, 9)
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It has only the stored jobs. Its collector is a socket of ours that takes no connection."""
    folder = tmp_path_factory.mktemp("explore")
    with EmbeddedStore(DataFolder(folder / "data")) as store:
        store.history.write(batch(*ADS))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        pool = f"127.0.0.1:{closed.getsockname()[1]}"
        started = Server(folder / "log", "--data", folder / "data", "--pool", pool)
        yield started
        started.stop()


def clusters_behind(page, mark):
    mark.click()
    page.wait_for_url(re.compile(r"/jobs\?"))
    links = page.locator("tbody").get_by_role("link", name=re.compile(r"^[0-9]+\.0$"))
    return sorted(int(float(text)) for text in links.all_inner_texts())


@pytest.mark.parametrize(
    ("query", "mark", "clusters"),
    [
        ("by=owner&constraint=Size>20", '#groups a[aria-label="The jobs of bob"]', [3, 5, 7]),
        ("by=owner&per=day", '#drawing a[aria-label^="bob, 2026-09-20"] circle', [3, 5]),
        ("histogram=Size", '#drawing a[aria-label^="45 to"] rect', [4]),
    ],
    ids=["bar", "point", "bin"],
)
def test_a_mark_leads_to_exactly_its_jobs(page, axe, server, query, mark, clusters):
    page.goto(f"{server.url}/explore?{query}")
    # A histogram is the same drawing as lines are, and axe is slow.
    assert "histogram" in query or violations(page, axe) == []
    assert clusters_behind(page, page.locator(mark)) == clusters


def test_the_form_suggests_and_keeps_its_state_in_the_address(page, server):
    def suggested(*values):
        page.wait_for_function(
            "values => `${[...suggestions.options].map(each => each.value)}` === `${values}`",
            arg=list(values),
        )

    page.goto(f"{server.url}/explore")
    typed = {"Key 1": "Tag", "ClassAd constraint": 'Tag == "plain"', "Measures": "sum(Size)"}
    page.get_by_label("Key 1").fill("MachineAttrS")
    suggested("MachineAttrSite0")
    page.get_by_label("ClassAd constraint").fill('Tag == "pl')
    suggested('Tag == "plain"')
    for label, text in (typed | {"From": ""}).items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Period").select_option("year")
    page.get_by_role("button", name="Show").click()
    page.wait_for_url(re.compile("by=Tag"))
    asked = {"constraint": ['Tag == "plain"'], "by": ["Tag"], "measure": ["sum(Size)"]}
    assert asked.items() <= parse_qs(urlsplit(page.url).query).items()
    page.goto(page.url)
    for label, text in (typed | {"Period": "year"}).items():
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
    expect(page.locator("#groups tfoot td")).to_contain_text(str(sum(range(35, 86, 10))))


def test_text_from_ads_stays_text_and_failed_transfers_lead_to_their_jobs(page, server):
    for path in ("?by=Tag&per=day", "/transfers?since=2026-01-01"):
        page.goto(f"{server.url}/explore{path}")
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
    expect(page.locator("#answer")).to_contain_text("Jobs moved 8 KiB in.")
    assert clusters_behind(page, page.locator("#users tr", has_text="bob").locator("td a")) == [5]


def test_a_refusal_keeps_what_was_typed(server):
    refused = server.get("/explore", 400, by="a=").text
    assert 'value="a="' in refused
    assert "write == to compare" in refused


@pytest.mark.parametrize("name", ["transfers", "versions", "slow-machines", "shortages"])
def test_a_pool_that_is_not_watched_is_refused(server, name):
    assert "nowhere" in server.get(f"/api/v1/questions/{name}", 404, pool="nowhere").text
