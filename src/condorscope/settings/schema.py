"""The top level of the settings, which joins the sections. The docs' tables come from here."""

import ipaddress
import re
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import Field, field_validator, model_validator

from condorscope.model.address import Address, parse_address
from condorscope.model.ads.naming import ENTRY_POINT_ATTRIBUTES, PROJECT_ATTRIBUTES, SITE_ATTRIBUTES
from condorscope.runtime.workers import WORKER_MEMORY_MB
from condorscope.settings.kinds import Attributes, Count, Names, Seconds, SettingsSection
from condorscope.settings.sections.accounting import AccountingSettings
from condorscope.settings.sections.demo import DemoSettings
from condorscope.settings.sections.digest import (
    DigestSettings,
    MailedReportSettings,
    ScheduleSettings,
)
from condorscope.settings.sections.files import FileSettings
from condorscope.settings.sections.gauges import GaugeSettings
from condorscope.settings.sections.graphite_feed import GraphiteFeedSettings
from condorscope.settings.sections.history import HistorySettings
from condorscope.settings.sections.hosts import HostSettings
from condorscope.settings.sections.jobs import JobSettings
from condorscope.settings.sections.machines import MachineSettings
from condorscope.settings.sections.metrics import MetricsSettings
from condorscope.settings.sections.mosaic import MosaicSettings
from condorscope.settings.sections.notify import NotifySettings
from condorscope.settings.sections.opensearch_feed import OpenSearchFeedSettings
from condorscope.settings.sections.pools import PoolSettings
from condorscope.settings.sections.redis_feed import RedisFeedSettings
from condorscope.settings.sections.retention import RetentionSettings
from condorscope.settings.sections.rules import RuleSettings
from condorscope.settings.sections.search import SearchSettings
from condorscope.settings.sections.sign_in import SignInSettings
from condorscope.settings.sections.store import StoreSettings
from condorscope.settings.sections.user_notices import AdviceSettings, UserNoticeSettings

DEFAULT_PORT = 9888
_MACHINE_ATTRIBUTES = (
    *("Arch", "OpSys", "OpSysAndVer", "KernelVersion", "UtsnameRelease", "CondorVersion"),
    *("CpuModel", "TotalCpus", "DetectedCpus", "TotalMemory", "DetectedMemory", "TotalGPUs"),
    *("GPUs_DeviceName", "GPUs_DriverVersion", "HasDocker", "HasSingularity"),
)


class Settings(SettingsSection):
    """Everything that an admin can set, after checking."""

    pools: tuple[PoolSettings, ...] = Field(
        (), description="The pools to watch. By default, the one in HTCondor's configuration."
    )
    schedds: Names = Field(
        (),
        description="Watch only these schedds, and never stop expecting them. By default, every "
        "schedd that a pool lists is watched.",
    )
    listen: str = Field(
        f"127.0.0.1:{DEFAULT_PORT}",
        description="The `HOST:PORT` on which the server serves its pages and metrics.",
    )
    access: Literal["local", "metrics", "public", "users", "proxy"] = Field(
        "local",
        description="[Who sees what](access.md): `local`, `metrics`, `public`, `users` or `proxy`.",
    )
    path_prefix: str = Field(
        "", description="The URL path that the server is served under, such as `/scope`."
    )
    allowed_hosts: Names = Field(
        (), description="Further host names that the server accepts in a request's Host header."
    )
    data: Path | None = Field(
        None, description="The data folder. By default, ~/.local/share/condorscope."
    )
    server: str | None = Field(None, description="The URL of the server that commands ask.")
    token_file: Path | None = Field(
        None,
        description="A file with the token that commands send to that server. By default, the "
        "token that `condorscope login` saved.",
    )
    ca_file: Path | None = Field(
        None, description="The CA certificate to trust for that server, instead of the system's."
    )
    interval: Seconds = Field(15, ge=0.1, description="Seconds between two readings of the pool.")
    deadline: Seconds | None = Field(
        None,
        description="Seconds that a query to a daemon may take. By default, the largest of 10 s, "
        "two intervals, and three times what that query took last time.",
    )
    detail_share: float = Field(
        0.01,
        gt=0,
        le=1,
        description="The share of time that the server may spend reading a large queue in full.",
    )
    forget_schedd_after: Seconds = Field(
        3600,
        description="Seconds for which a schedd that has left the collector is still expected, "
        "and so is reported as down.",
    )
    workers: Count = Field(
        4, ge=1, le=64, description="How many queries to healthy daemons may run at the same time."
    )
    worker_memory_mb: Count = Field(
        WORKER_MEMORY_MB,
        ge=200,
        description="The most memory, in MB, that one query or analysis may take.",
    )
    site_attributes: Attributes = Field(
        SITE_ATTRIBUTES,
        description="Slot attributes that name a machine's site. The first one that the machine "
        "has is used.",
    )
    entry_point_attributes: Attributes = Field(
        ENTRY_POINT_ATTRIBUTES,
        description="Slot attributes that name a machine's entry point within its site. The "
        "first one that the machine has is used.",
    )
    project_attributes: Attributes = Field(
        PROJECT_ATTRIBUTES,
        description="Job attributes that name a job's project. The first one that the job has is "
        "used.",
    )
    machine_attributes: Attributes = Field(
        _MACHINE_ATTRIBUTES,
        description="The attributes of a machine's ad that are stored each time that one of them "
        "changes.",
    )
    sign_in: SignInSettings = SignInSettings()
    machines: MachineSettings = MachineSettings()
    jobs: JobSettings = JobSettings()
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
    gauges: tuple[GaugeSettings, ...] = Field(
        (),
        description="A table `[[gauges]]` for each [metric of your "
        "own](metrics.md#declaring-a-gauge).",
    )
    rules: dict[str, RuleSettings] = Field(
        {},
        description="A table `[rules.NAME]` for each [rule](problems.md#rules) to change or add.",
    )
    notify: NotifySettings = NotifySettings()
    digest: DigestSettings = DigestSettings()
    mailed_report: MailedReportSettings = MailedReportSettings()
    user_notices: UserNoticeSettings = UserNoticeSettings()
    advice: AdviceSettings = AdviceSettings()
    demo: DemoSettings = DemoSettings()

    @field_validator("pools", mode="before")
    @classmethod
    def _split_pools(cls, value: object) -> object:
        return value.split() if isinstance(value, str) else value

    @field_validator("pools")
    @classmethod
    def _merge_pools_of_one_name(cls, pools: tuple[PoolSettings, ...]) -> tuple[PoolSettings, ...]:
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

    @model_validator(mode="after")
    def _mail_has_somewhere_to_go(self) -> Self:
        for name, section in (("digest", self.digest), ("mailed_report", self.mailed_report)):
            if section.every and not (section.urls or self.notify.urls):
                raise ValueError(f"`{name}.every` needs `{name}.urls` or `notify.urls`")
        if self.advice.enabled and not self.user_notices.mail_server:
            raise ValueError("`advice.enabled` needs `user_notices.mail_server`")
        if self.advice.enabled and not (self.advice.mail_domain or self.advice.addresses):
            raise ValueError("`advice.enabled` needs `advice.mail_domain` or `advice.addresses`")
        return self

    def zone_of(self, schedule: ScheduleSettings) -> ZoneInfo:
        return ZoneInfo(schedule.time_zone or self.accounting.time_zone)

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
    def token_files(self) -> dict[str, Path]:
        """The pools' tokens, by each pool's name and by each of its collectors."""
        return {
            name: pool.token_file
            for pool in self.pools
            if pool.token_file
            for name in (pool.name, *pool.collectors)
        }

    @property
    def trend_step(self) -> int:
        """Seconds between trend samples: a divisor of an hour, and at least one interval."""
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
