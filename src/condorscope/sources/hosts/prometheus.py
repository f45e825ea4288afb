"""Asks a Prometheus server."""

import math
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from condorscope.model import hosts
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError
from condorscope.model.hosts import HostSample, ScrapeTarget, read_target
from condorscope.runtime.secret_files import read_password

# A target that is down says nothing of what it is. Its job's name, or its neighbours, must.
_WORKER_JOB = re.compile(r"node|gpu", re.I)
# Prometheus 2 lists its hints on a query's style among the warnings.
_ONLY_A_HINT = "PromQL info:"


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=//)[^/]*@", "", url)


@dataclass(frozen=True)
class Prometheus:
    """A Prometheus server. Its methods raise SourceError if an answer fails or may be partial."""

    url: str
    token_file: Path | None = None
    ca_file: Path | None = None
    # Label matchers, such as cluster="a".
    selector: str = ""

    def _ask(self, path: str, seconds: float, **form: object) -> list[dict[str, Any]]:
        try:
            token = read_password(self.token_file).strip() if self.token_file else None
            trusted = ssl.create_default_context(cafile=self.ca_file)
        except (OSError, ValueError) as error:
            raise SourceError(Cause.PROMETHEUS, f"its token or CA file: {error}") from None
        try:
            response = httpx.post(
                f"{self.url.rstrip('/')}/api/v1/{path}",
                data={**form, "timeout": f"{seconds:.0f}s"},
                headers={"Authorization": f"Bearer {token}"} if token else None,
                timeout=seconds,
                verify=trusted,
                trust_env=False,
            )
        except (httpx.HTTPError, ValueError) as error:
            # An error about a header would quote the token.
            said = type(error).__name__ if "Bearer" in str(error) else str(error) or "no answer"
            raise SourceError(Cause.PROMETHEUS, said) from None
        try:
            answer = response.json()
            if answer["status"] != "success":
                raise SourceError(Cause.PROMETHEUS, str(answer["error"])[:300])
            # Thanos, Mimir and remote reads warn of a store that gave nothing.
            warnings = map(str, answer.get("warnings") or ())
            if said := "; ".join(w for w in warnings if not w.startswith(_ONLY_A_HINT)):
                raise SourceError(Cause.PROMETHEUS, f"its answer may be partial: {said[:300]}")
            return list(answer["data"]["result"])
        except (ValueError, KeyError, TypeError):
            raise SourceError(Cause.PROMETHEUS, f"it answered {response.status_code}") from None

    def targets(self, seconds: float) -> list[ScrapeTarget]:
        """Returns the latest readings of each worker that the server scrapes."""
        own, cpu = self.selector, hosts.CPU_SECONDS
        idle = f'sum by (job, instance) (rate({cpu}{{mode=~"idle|iowait",{own}}}[5m]))'
        cpus = f'count by (job, instance) ({cpu}{{mode="idle",{own}}})'
        # Of all modes together, not of the clock: a rate over a part of its window is too low.
        whole = f"sum by (job, instance) (rate({cpu}{{{own}}}[5m]))"
        queries = {
            "": f'{{__name__=~"{"|".join((hosts.UP, *hosts.WANTED))}",{own}}}',
            hosts.SCRAPED_AT: f"timestamp(up{{{own}}})",
            hosts.IDLE_SHARE: f"{idle} / {whole}",
            hosts.CPUS: cpus,
        }
        samples: dict[tuple[str, str], list[HostSample]] = {}
        for name, query in queries.items():
            for series in self._ask("query", seconds, query=query):
                labels = series["metric"]
                sample = HostSample(name or labels["__name__"], labels, float(series["value"][1]))
                key = labels.get("job", ""), labels.get("instance", "")
                samples.setdefault(key, []).append(sample)
        workers = {
            key for key, found in samples.items() if any(s.name in hosts.WANTED for s in found)
        }
        jobs = {job for job, _ in workers}
        return [
            read_target(instance, found)
            for (job, instance), found in samples.items()
            if job in jobs or _WORKER_JOB.search(job)
        ]

    def means(
        self, query: str, start: int, step: int, count: int, seconds: float
    ) -> dict[str, list[float | None]]:
        """Returns each series of a query as its mean in each of `count` steps from `start`."""
        found = self._ask(
            "query_range",
            seconds,
            query=f"avg_over_time(({query}\n)[{step}s:{max(1, step // 10)}s])",
            start=start + step,
            end=start + step * count,
            step=step,
        )
        lines = {}
        for series in found:
            at = {round(time): float(value) for time, value in series["values"]}
            means = (at.get(start + step * (n + 1), math.nan) for n in range(count))
            name = " ".join(value for _, value in sorted(series["metric"].items()))
            lines[name] = [mean if math.isfinite(mean) else None for mean in means]
        return lines
