"""Every setting, with its default and meaning. The docs' table is generated from this."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from condorscope.model.address import Address, parse_address
from condorscope.model.ads.naming import ENTRY_POINT_ATTRIBUTES, PROJECT_ATTRIBUTES, SITE_ATTRIBUTES
from condorscope.runtime.workers import WORKER_MEMORY_MB
from condorscope.settings.connections import (
    GraphiteFeedSettings,
    OpenSearchFeedSettings,
    RedisFeedSettings,
    StoreSettings,
)
from condorscope.settings.kinds import (
    Attributes,
    Count,
    Days,
    Expression,
    Hosts,
    Names,
    Seconds,
    SettingsSection,
    Url,
    as_list,
    as_paths,
    as_words,
    expanded_target,
    host_and_port,
    known_zone,
    scrape_targets,
)
from condorscope.settings.sign_in import SignInSettings
from condorscope.sources.hosts.prometheus import Prometheus

DEFAULT_PORT = 9888
_JOB_ID_ATTRIBUTES = {"clusterid", "procid", "globaljobid", "jobid", "dagmanjobid"}
_MACHINE_ATTRIBUTES = (
    *("Arch", "OpSys", "OpSysAndVer", "KernelVersion", "UtsnameRelease", "CondorVersion"),
    *("CpuModel", "TotalCpus", "DetectedCpus", "TotalMemory", "DetectedMemory", "TotalGPUs"),
    *("GPUs_DeviceName", "GPUs_DriverVersion", "HasDocker", "HasSingularity"),
)
_TAKEN_LABELS = {"job", "instance", "pool", "schedd", "le", "quantile"}


class PoolSettings(SettingsSection):
    name: str = Field(
        min_length=1, description="The `pool` label. By default, the first collector."
    )
    collectors: Annotated[
        tuple[Annotated[str, AfterValidator(host_and_port)], ...], BeforeValidator(as_list)
    ] = Field(min_length=1, description="`HOST[:PORT]` of each collector; the rest stand by.")
    token_file: Path | None = Field(None, description="A file with this pool's HTCondor token.")

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        if isinstance(value, str):
            named = re.fullmatch(r"([^=?<]+)=(.*)", value)
            value = {"name": named[1], "collectors": named[2]} if named else {"collectors": value}
        if isinstance(value, dict) and "name" not in value:
            collectors = as_list(value.get("collectors"))
            if isinstance(collectors, list) and collectors:
                return {"name": collectors[0], **value}
        return value


class GaugeSettings(SettingsSection):
    name: str = Field(pattern=r"^[a-z_][a-z0-9_]*$", description="The metric's whole name.")
    help: str = Field("Declared in the settings.", description="Its HELP text.")
    ads: Literal["jobs", "slots"] = Field(description="`jobs` or `slots`.")
    constraint: Expression = Field("true", description="Which ads count.")
    sum: Expression = Field("1", description="What each ad adds.")
    by: Attributes = Field((), description="Attributes that become labels, in snake case.")

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower() for name in self.by)

    @model_validator(mode="after")
    def _safe_labels(self) -> Self:
        for attribute, label in zip(self.by, self.labels, strict=True):
            if attribute.lower() in _JOB_ID_ATTRIBUTES:
                raise ValueError(
                    f"{attribute} would make a series per job; group by something else"
                )
            if label in _TAKEN_LABELS or self.labels.count(label) > 1:
                raise ValueError(f"the label {label} is taken; remove {attribute} from `by`")
        return self


class MetricsSettings(SettingsSection):
    max_owners: Count = Field(
        200, description="Owners per schedd, or users per pool, with a series of their own."
    )
    max_machines: Count = Field(1000, description="Machines per pool with a series of their own.")
    max_groups: Count = Field(
        200, description="Series per source of a declared gauge, of platforms and of GPU models."
    )
    compatibility: bool = Field(
        True, description="Export the six gauges of older dashboards, which no cap limits."
    )


class HistorySettings(SettingsSection):
    enabled: bool = Field(True, description="Follow each schedd's history.")
    files: dict[str, Path] = Field(
        {}, description="By schedd name, its history file on this host. Rotated ones are found."
    )
    epoch_files: dict[str, Path] = Field({}, description="The same for epoch histories.")
    remote_only: bool = Field(
        False, description="Do not look for a local schedd's files in HTCondor's configuration."
    )
    max_remote_jobs: Count = Field(
        50_000, ge=1, description="The most that one remote pass reads, the first one included."
    )
    keep_environment: bool = Field(
        False, description="Store jobs' environments. Pages and the API never show them."
    )


class RetentionSettings(SettingsSection):
    job_days: Days | None = Field(
        None, description="Delete jobs that finished longer ago. By default, none is deleted."
    )
    trend_days: Days | None = Field(None, description="The same for trends and machine ads.")


class SearchSettings(SettingsSection):
    seconds: Seconds = Field(60, description="How long a search may read ads.")
    max_export_jobs: Count = Field(
        1_000_000, description="The most in an export over HTTP. The command has no such limit."
    )


class MachineSettings(SettingsSection):
    list: Path | None = Field(None, description="The node list: the machines that should be there.")
    retired: Hosts = Field(
        (), description="Never expected again. Names, or ranges such as n[01-20]."
    )
    maintenance: Hosts = Field((), description="Shown as in maintenance while they are away.")
    forget_after_days: Days = Field(14, description="How long a machine seen before is expected.")
    update_interval: Seconds | None = Field(
        None, description="Between a startd's updates. By default, the collector's UPDATE_INTERVAL."
    )


class FileSettings(SettingsSection):
    folders: Annotated[tuple[Path, ...], BeforeValidator(as_list)] = Field(
        (), description="Jobs' logs and DAG files are read only under these. By default, none is."
    )
    mounts: dict[str, Path] = Field(
        {}, description="By a path's start in job ads, its place on this host."
    )
    accounts: dict[str, str] = Field(
        {},
        description=(
            "By owner, or `*`, the account or uid that owns their files. By default, their own."
        ),
    )


class SeriesSettings(SettingsSection):
    title: str = Field(min_length=1, description="The chart's title.")
    query: str = Field(min_length=1, description="PromQL. Each of its series is a line.")
    unit: Literal["count", "bytes", "ratio"] = Field("count", description="Or `bytes`, `ratio`.")


class HostSettings(SettingsSection):
    prometheus: Url | None = Field(None, description="The Prometheus that scrapes the workers.")
    token_file: Path | None = Field(None, description="A file with its bearer token.")
    ca_file: Path | None = Field(None, description="The certificates that vouch for it.")
    selector: str = Field("", description='Label matchers for its targets, such as `site="a"`.')
    targets: Annotated[
        tuple[Annotated[str, AfterValidator(scrape_targets)], ...], BeforeValidator(as_words)
    ] = Field((), description="Exporters to scrape: `HOST[:PORT]` or a URL. Ranges work.")
    names: dict[str, str] = Field({}, description="By a target, or its host, its machine.")
    stale_after: Seconds = Field(90, description="Seconds for which a reading is current.")
    series: tuple[SeriesSettings, ...] = Field(
        (), max_length=12, description="Charts from Prometheus, for the failures page."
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
            dict.fromkeys(one for written in self.targets for one in expanded_target(written))
        )

    @property
    def server(self) -> Prometheus | None:
        if self.prometheus is None:
            return None
        return Prometheus(self.prometheus, self.token_file, self.ca_file, self.selector)


class AccountingSettings(SettingsSection):
    names: Annotated[tuple[Path, ...], BeforeValidator(as_paths)] = Field(
        (), description="CSV or TOML files, or Topology checkouts. Later ones override."
    )
    time_zone: Annotated[str, AfterValidator(known_zone)] = Field(
        "UTC", description="Of dates, days and months in reports."
    )


class MosaicSettings(SettingsSection):
    efficient: float = Field(0.7, gt=0, le=1, description="The CPU use from which a job is green.")
    young: Seconds = Field(900, description="Seconds for which a job is drawn at its lightest.")


class DemoSettings(SettingsSection):
    cores: Count = Field(2000, le=1_000_000, description="The size of the simulated pool.")
    seed: int = Field(1, description="The same seed and size give the same pool.")


class Settings(SettingsSection):
    pools: tuple[PoolSettings, ...] = Field(
        (), description="The pools to watch. By default, the one in HTCondor's configuration."
    )
    schedds: Names = Field(
        (), description="Watch only these schedds, for good. By default, all that a pool lists."
    )
    listen: str = Field(
        f"127.0.0.1:{DEFAULT_PORT}", description="Where pages and metrics are served."
    )
    access: Literal["local", "metrics", "public", "users", "proxy"] = Field(
        "local",
        description="[Who sees what](access.md): `local`, `metrics`, `public`, `users` or `proxy`.",
    )
    path_prefix: str = Field("", description="The path that it is served under, such as `/scope`.")
    allowed_hosts: Names = Field((), description="Further names that a Host header may give.")
    data: Path | None = Field(
        None, description="The data folder. By default, ~/.local/share/condorscope."
    )
    server: str | None = Field(None, description="The URL of the server that commands ask.")
    token_file: Path | None = Field(
        None, description="Their token for it. By default, what `condorscope login` saved."
    )
    ca_file: Path | None = Field(None, description="That server's CA, rather than the system's.")
    interval: Seconds = Field(15, ge=0.1, description="Seconds between refreshes.")
    deadline: Seconds | None = Field(
        None,
        description="Seconds that a query may take. By default two intervals, at least 10, "
        "or three times what it took last.",
    )
    detail_share: float = Field(
        0.01,
        gt=0,
        le=1,
        description="The share of time spent reading a large queue job by job.",
    )
    forget_schedd_after: Seconds = Field(
        3600, description="Seconds for which a schedd that left the collector is still expected."
    )
    workers: Count = Field(4, ge=1, le=64, description="Queries of healthy sources at one time.")
    worker_memory_mb: Count = Field(
        WORKER_MEMORY_MB, ge=200, description="The most that one query or analysis may take."
    )
    site_attributes: Attributes = Field(
        SITE_ATTRIBUTES, description="The first of these that a machine has names its site."
    )
    entry_point_attributes: Attributes = Field(
        ENTRY_POINT_ATTRIBUTES, description="The same for its entry point within the site."
    )
    project_attributes: Attributes = Field(
        PROJECT_ATTRIBUTES, description="The first of these that a job has names its project."
    )
    machine_attributes: Attributes = Field(
        _MACHINE_ATTRIBUTES, description="What is kept of a machine's ad each time that it changes."
    )
    sign_in: SignInSettings = SignInSettings()
    machines: MachineSettings = MachineSettings()
    files: FileSettings = FileSettings()
    accounting: AccountingSettings = AccountingSettings()
    hosts: HostSettings = HostSettings()
    mosaic: MosaicSettings = MosaicSettings()
    history: HistorySettings = HistorySettings()
    retention: RetentionSettings = RetentionSettings()
    store: StoreSettings = StoreSettings()
    opensearch_feed: OpenSearchFeedSettings = OpenSearchFeedSettings()
    redis_feed: RedisFeedSettings = RedisFeedSettings()
    graphite_feed: GraphiteFeedSettings = GraphiteFeedSettings()
    search: SearchSettings = SearchSettings()
    metrics: MetricsSettings = MetricsSettings()
    gauges: tuple[GaugeSettings, ...] = Field((), description="Further gauges.")
    demo: DemoSettings = DemoSettings()

    @field_validator("pools", mode="before")
    @classmethod
    def _split_pools(cls, value: object) -> object:
        return value.split() if isinstance(value, str) else value

    @field_validator("pools")
    @classmethod
    def _join_namesakes(cls, pools: tuple[PoolSettings, ...]) -> tuple[PoolSettings, ...]:
        joined: dict[str, PoolSettings] = {}
        for pool in pools:
            first = joined.setdefault(pool.name, pool)
            collectors = tuple(dict.fromkeys((*first.collectors, *pool.collectors)))
            token = first.token_file or pool.token_file
            joined[pool.name] = PoolSettings(
                name=pool.name, collectors=collectors, token_file=token
            )
        return tuple(joined.values())

    @field_validator("path_prefix")
    @classmethod
    def _plain_path(cls, written: str) -> str:
        path = f"/{written.strip('/')}".rstrip("/")
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", path, re.ASCII):
            raise ValueError(f"{written!r} is not a path such as /scope")
        return path

    @field_validator("gauges")
    @classmethod
    def _distinct_gauges(cls, gauges: tuple[GaugeSettings, ...]) -> tuple[GaugeSettings, ...]:
        names = [gauge.name for gauge in gauges]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"{twice} is declared twice; rename one")
        return gauges

    @field_validator("listen")
    @classmethod
    def _host_and_port(cls, written: str) -> str:
        if written.isdigit() or parse_address(written) is None:
            raise ValueError(f"{written!r} is not HOST:PORT, such as 127.0.0.1:{DEFAULT_PORT}")
        return written

    @property
    def listen_address(self) -> Address:
        address = parse_address(self.listen, DEFAULT_PORT)
        assert address is not None
        return address

    @property
    def listens_on_loopback(self) -> bool:
        return is_loopback(self.listen_address.host)

    @property
    def data_folder(self) -> Path:
        return (self.data or platformdirs.user_data_path("condorscope")).expanduser().absolute()

    @property
    def trend_step(self) -> int:
        """Seconds between samples. It divides an hour, and is at least an interval."""
        wanted = max(min(4 * self.interval, 60), self.interval)
        return next((s for s in (2, 5, 10, 30, 60, 300, 900) if s >= wanted), 3600)

    @property
    def query_deadline(self) -> float:
        return self.deadline or max(2 * self.interval, 10)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
