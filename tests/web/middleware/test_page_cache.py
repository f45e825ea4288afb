import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from fastapi import Response

from condorscope.model.errors import NotFound, RateLimited
from condorscope.web.middleware import page_cache
from condorscope.web.middleware.rate_limit import MOST_SEARCHES, RequestScheduler
from tests.support.command import condorscope
from tests.support.needs import eventually


def run(coroutine):
    """Playwright keeps a loop running on the main thread."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


class Slow:
    """Pages that take so long, on a clock that the test moves."""

    def __init__(self, monkeypatch, seconds):
        self.now, self.made, self.seconds, self.refusal = 0.0, 0, seconds, None
        monkeypatch.setattr(page_cache, "clock", lambda: self.now)
        self.pages = page_cache.PageCache(interval=15)

    async def make(self):
        await asyncio.sleep(0)
        self.now, self.made = self.now + self.seconds, self.made + 1
        if self.refusal:
            raise self.refusal
        return Response(f"{self.made}<!--age-->")

    async def at(self, moment):
        self.now = moment
        body = (await self.pages.get("key", self.make)).body.decode()
        for _ in range(5):
            await asyncio.sleep(0)
        return body


def test_a_quick_page_is_shared_for_an_interval(monkeypatch):
    slow = Slow(monkeypatch, 0.1)

    async def readers():
        first = await asyncio.gather(*(slow.at(0) for _ in range(20)))
        return {*first}, await slow.at(14), await slow.at(16)

    assert run(readers()) == ({"1<!--age-->"}, "1<!--age-->", "2<!--age-->")


def test_a_slow_page_is_renewed_behind_its_readers_and_says_its_age(monkeypatch):
    slow = Slow(monkeypatch, 4)

    async def readers():
        return [await slow.at(moment) for moment in (0, 50, 60, 500)]

    bodies = run(readers())
    assert [body[0] for body in bodies] == ["1", "1", "2", "3"]
    assert ["as of 50 s ago" in body for body in bodies] == [False, True, False, False]


def test_a_page_is_renewed_while_others_are_made_for_the_first_time(monkeypatch):
    slow = Slow(monkeypatch, 4)

    async def readers():
        await slow.at(0)
        others = [asyncio.create_task(slow.pages.get(n, asyncio.Event().wait)) for n in range(5)]
        await asyncio.sleep(0)
        return [await slow.at(moment) for moment in (50, 55)], len(others)

    assert [body[0] for body in run(readers())[0]] == ["1", "2"]


def test_a_page_that_can_no_longer_be_made_is_not_shown_again(monkeypatch):
    slow = Slow(monkeypatch, 4)

    async def readers():
        await slow.at(0)
        slow.refusal = NotFound("gone")
        await slow.at(50)
        await slow.at(55)

    with pytest.raises(NotFound):
        run(readers())


def test_searches_past_the_limit_are_refused_at_once_and_other_pages_are_not():
    traffic = RequestScheduler(None, interval=15)

    async def readers():
        done = asyncio.Event()

        def ask(handle, **query):
            request = SimpleNamespace(method="GET", query_params=query)
            return asyncio.create_task(traffic.answer(request, "/api/v1/jobs", handle))

        searches = [ask(lambda _: done.wait(), constraint="true") for _ in range(MOST_SEARCHES)]
        with pytest.raises(RateLimited):
            await ask(None, constraint="true")
        assert await ask(lambda _: asyncio.sleep(0, "page")) == "page"
        done.set()
        await asyncio.gather(*searches)
        assert await ask(lambda _: asyncio.sleep(0, "again"), constraint="true") == "again"

    run(readers())


@pytest.mark.parametrize(
    ("path", "status", "forgets"),
    [
        ("/login", 401, False),
        ("/login", 303, False),
        ("/sharing", 400, False),
        ("/sharing", 303, True),
    ],
)
def test_only_a_change_empties_the_cache(path, status, forgets):
    scheduler = RequestScheduler(None, interval=15)
    scheduler._pages.forget = forget = Mock()
    answer = Response(status_code=status)
    run(scheduler.answer(SimpleNamespace(method="POST"), path, lambda _: asyncio.sleep(0, answer)))
    assert forget.called == forgets


def test_on_a_large_pool_no_viewer_gets_anothers_page(serve, tmp_path):
    data, settings = ("--data", tmp_path / "data"), {"CONDORSCOPE_HISTORY_ENABLED": "false"}
    server = serve(
        "--demo", "--demo-cores", 11_000, "--access=metrics", *data, environment=settings
    )
    tokens = {
        user: condorscope("token", "create", "t", "--user", user, *data).stdout.strip()
        for user in ("astro", "hep")
    }

    def page_of(user):
        headers = {"Authorization": f"Bearer {tokens[user]}"}
        return server.http.get("/jobs?owner=astro&columns=command", headers=headers)

    eventually(lambda: "condor_dagman" in page_of("astro").text)
    with ThreadPoolExecutor(6) as threads:
        pages = list(threads.map(page_of, ["astro", "hep"] * 3))
    assert all("age" in page.headers for page in pages)
    assert ["condor_dagman" in page.text for page in pages] == [True, False] * 3
    server.get("/jobs?owner=astro&columns=command", 403)
