"""`[hosts]`: where the workers' own metrics come from."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from condorscope.settings.kinds import Seconds, SettingsSection, as_words
from condorscope.sources.files.node_list import expand
from condorscope.sources.hosts.exporters import target_url
from condorscope.sources.hosts.prometheus import Prometheus


def _url(written: str) -> str:
    url = written if "://" in written else f"http://{written}"
    target_url(url)
    return url


def _expand_target(target: str) -> list[str]:
    """Expands a host range in a target. Brackets around an IPv6 address stay."""
    ranged = re.fullmatch(r"(\w+://)?([\w.-]*\[[0-9,-]+\][\w.-]*)(.*)", target)
    return (
        [f"{ranged[1] or ''}{host}{ranged[3]}" for host in expand(ranged[2])]
        if ranged
        else [target]
    )


def _scrape_target(written: str) -> str:
    target_url(_expand_target(written)[0])
    return written


Url = Annotated[str, AfterValidator(_url)]


class SeriesSettings(SettingsSection):
    """One chart that is drawn from a PromQL query."""

    title: str = Field(min_length=1, description="The chart's title.")
    query: str = Field(
        min_length=1, description="A PromQL query. Each series of its result is drawn as a line."
    )
    unit: Literal["count", "bytes", "ratio"] = Field(
        "count", description="The unit of the values: `count`, `bytes` or `ratio`."
    )


class HostSettings(SettingsSection):
    """A Prometheus to query, or exporters to scrape, for the workers' metrics."""

    prometheus: Url | None = Field(
        None, description="The URL of the Prometheus server that scrapes the workers."
    )
    token_file: Path | None = Field(
        None, description="A file with the bearer token for that Prometheus."
    )
    ca_file: Path | None = Field(
        None, description="The CA certificates to trust for that Prometheus."
    )
    selector: str = Field(
        "",
        description="Label matchers that select the workers among Prometheus's targets, such as "
        '`site="a"`.',
    )
    targets: Annotated[
        tuple[Annotated[str, AfterValidator(_scrape_target)], ...], BeforeValidator(as_words)
    ] = Field(
        (),
        description="Workers' exporters for the server to scrape itself: `HOST[:PORT]` or a URL. "
        "Ranges such as gpu[01-20] work.",
    )
    names: dict[str, str] = Field(
        {}, description="Maps a target, or a target's host, to the machine's name in HTCondor."
    )
    stale_after: Seconds = Field(
        90, description="Seconds for which a worker's reading counts as current."
    )
    series: tuple[SeriesSettings, ...] = Field(
        (),
        max_length=12,
        description="A table `[[hosts.series]]` for each [chart of your "
        "own](failures.md#your-own-series) on the Failures page.",
    )

    @model_validator(mode="after")
    def _series_have_a_server(self) -> Self:
        if self.series and not self.prometheus:
            raise ValueError("`series` are asked of Prometheus; set `prometheus` too")
        return self

    @property
    def are_read(self) -> bool:
        return bool(self.prometheus or self.targets)

    @property
    def all_targets(self) -> list[str]:
        return list(
            dict.fromkeys(one for written in self.targets for one in _expand_target(written))
        )

    @property
    def server(self) -> Prometheus | None:
        if self.prometheus is None:
            return None
        return Prometheus(self.prometheus, self.token_file, self.ca_file, self.selector)
