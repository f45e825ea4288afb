"""Scrapes exporters, side by side and under one deadline."""

import asyncio
import re
import time
from collections.abc import Sequence

import httpx
from prometheus_client.parser import text_string_to_metric_families

from condorscope.model import hosts
from condorscope.model.hosts import HostSample, ScrapeTarget, read_target
from condorscope.sources.hosts.prometheus import without_credentials

NODE_EXPORTER_PORT = 9100
_AT_ONCE = 256
_MOST_BYTES = 16 << 20
_WANTED_LINE = re.compile(rf"^(?:{'|'.join((*hosts.WANTED, hosts.CPU_SECONDS))})[{{ ].*", re.M)


def target_url(written: str) -> httpx.URL:
    """Returns the URL to scrape for `HOST[:PORT]` or a URL. Raises ValueError."""
    try:
        url = httpx.URL(written if "://" in written else f"http://{written}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise ValueError(f"{without_credentials(written)!r} is not HOST[:PORT] or an http(s) URL")
    if "://" not in written and not re.search(r":[0-9]+(/|$)", written):
        url = url.copy_with(port=NODE_EXPORTER_PORT)
    return url.copy_with(path="/metrics") if url.path == "/" else url


def samples_in(content: str) -> list[HostSample]:
    """Parses the wanted metrics of a scrape, and skips its other lines. Raises ValueError."""
    try:
        families = list(text_string_to_metric_families("\n".join(_WANTED_LINE.findall(content))))
    except (IndexError, TypeError, OverflowError) as error:
        raise ValueError(error) from None
    return [HostSample(s.name, s.labels, float(s.value)) for f in families for s in f.samples]


async def _content(http: httpx.AsyncClient, url: httpx.URL) -> str:
    async with http.stream("GET", url) as response:
        if not response.is_success:
            raise httpx.HTTPError(f"it answered {response.status_code}")
        body = bytearray()
        async for part in response.aiter_bytes():
            body += part
            if len(body) > _MOST_BYTES:
                raise httpx.HTTPError(f"it sent over {_MOST_BYTES >> 20} MiB")
    return body.decode(errors="replace")


async def _scrape(http: httpx.AsyncClient, url: httpx.URL, seconds: float) -> ScrapeTarget:
    address = url.netloc.decode()
    try:
        async with asyncio.timeout(seconds):
            content = await _content(http, url)
        return read_target(
            address, [*samples_in(content), HostSample(hosts.SCRAPED_AT, {}, time.time())]
        )
    except TimeoutError:
        down = f"no answer in {seconds:g} s"
    except httpx.ConnectError:
        down = "no connection"
    except httpx.HTTPError as error:
        down = str(error) or "the connection broke"
    except ValueError:
        down = "its answer is not in Prometheus's format"
    return ScrapeTarget(address, time.time(), down)


def scrape_all(written: Sequence[str], seconds: float) -> list[ScrapeTarget]:
    """Scrapes each target for at most `seconds`. One that fails is returned as down."""

    async def together() -> list[ScrapeTarget]:
        limits = httpx.Limits(max_connections=_AT_ONCE, max_keepalive_connections=0)
        async with httpx.AsyncClient(limits=limits, timeout=None, trust_env=False) as http:
            return await asyncio.gather(*(_scrape(http, target_url(w), seconds) for w in written))

    return asyncio.run(together()) if written else []
