"""The demo's curves on the pages, in JSON and in `job`."""

from statistics import mode

from condorscope.cli.curve_output import sparkline
from condorscope.web.routes.curves.view import _Scale
from tests.support.needs import eventually


def test_the_demos_hung_and_leaking_jobs_are_drawn_and_named(demo):
    for rule, kind in (("JobStalled", "stalled"), ("JobMemoryGrowing", "memory_growing")):

        def page_of_one(rule=rule, kind=kind):
            problems = demo.api("problems", rule=f"HTCondor{rule}")["problems"]
            pages = (demo.get(problem["link"]).text for problem in problems)
            return next((page for page in pages if f'id="finding-{kind}"' in page), None)

        assert 'aria-label="Peak memory over time' in eventually(page_of_one)
    running = demo.api("jobs", owner="hep", status="running", role="work", limit=500)["jobs"]
    address = mode(f"workflows/{job['schedd']}/{job['workflow_id']}" for job in running)
    # Each of its jobs keeps between 90% and all of 0.98 cores busy.
    parts = demo.api(address)["band"]["cpu_cores"]
    assert parts
    assert all(0.88 <= part["low"] <= part["median"] <= part["high"] <= 0.98 for part in parts)
    assert 'id="band"' in demo.get(f"/{address}").text


def test_nothing_is_drawn_where_reports_are_missing(monkeypatch):
    monkeypatch.setattr("condorscope.cli.curve_output.has_unicode", lambda: False)
    points = [(0, 0.0), (300, 7.0), (600, 7.0), (1700, 1.0), (2000, 1.0)]
    assert sparkline(points, 2000, 7, 6) == "##   ."
    assert _Scale(2000, 7).line(points, has_gaps=True).count("M") == 2
