"""A real pool, through the bindings. Its calls hold the GIL, so they run only in workers."""

import math
import os
import re
import socket
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

from condorscope.model.address import bare_ip
from condorscope.model.ads.ad import Ad, PlainAd, number, text
from condorscope.model.causes import Cause
from condorscope.model.daemons import Daemon, read_daemon
from condorscope.model.errors import SourceError
from condorscope.model.history import HistoryKind
from condorscope.model.jobs.counts import FACTORY_ATTRIBUTES
from condorscope.model.vocabulary import SCHEDULER_UNIVERSE
from condorscope.sources.classad.expressions import BoundAd, evaluate, is_job, parse_expression
from condorscope.sources.classad.to_texts import written_values
from condorscope.sources.htcondor.diagnosis import diagnosed
from condorscope.sources.htcondor.pool_access import (
    AdKind,
    HistoryLimits,
    HistoryQuery,
    JobStatusRow,
    LikeJobs,
    QueuePosition,
    ScheddAddress,
    status_row,
)
from condorscope.sources.htcondor.pool_tokens import using_token
from condorscope.sources.htcondor.queue_constraints import (
    changed_since,
    left_before,
    with_status_and_owner,
)

# Nothing in the bindings streams, so a query's size is what bounds a worker's memory.
JOBS_PER_PAGE = 15_000
# The schedd's flag for "skip the jobs", which the bindings do not name. A schedd that
# does not know it scans them, with the same answer.
_NO_PROC_ADS = 0x40
_AD_TYPES = {
    AdKind.SLOT: "Startd",
    AdKind.SCHEDD: "Schedd",
    AdKind.NEGOTIATOR: "Negotiator",
    AdKind.COLLECTOR: "Collector",
    AdKind.SUBMITTER: "Submitter",
    AdKind.ACCOUNT: "Accounting",
}


def bindings() -> Any:
    """Imports htcondor2 late, since that reads the configuration and exits if it is broken."""
    import htcondor2

    return htcondor2


def configured_collectors() -> list[str]:
    """Returns the collectors that this host's own HTCondor configuration names."""
    named = os.environ.get("CONDOR_CONFIG")
    if named not in (None, "ONLY_ENV") and not os.access(str(named), os.R_OK):
        raise SourceError(
            Cause.NO_CONFIGURATION, f"CONDOR_CONFIG names {named}, which is unreadable"
        )
    hosts: list[str] = str(bindings().param.get("COLLECTOR_HOST") or "").replace(",", " ").split()
    if not hosts:
        raise SourceError(Cause.NO_CONFIGURATION, "this host's HTCondor settings name no pool")
    return hosts


def own_schedd() -> Daemon | None:
    """Returns the schedd that this host's configuration names, from the ad that it leaves here."""
    import classad2

    try:
        written = Path(bindings().param.get("SCHEDD_DAEMON_AD_FILE") or "").read_text()
        ad = BoundAd(classad2.parseOne(written, classad2.ParserType.Old))
    except (OSError, ValueError, classad2.ClassAdException):
        return None
    return read_daemon(ad) if text(ad, "Name") and text(ad, "MyAddress") else None


def configured_histories() -> dict[HistoryKind, Path]:
    """Returns the history files that this host's own HTCondor configuration names."""
    names = {HistoryKind.JOBS: "HISTORY", HistoryKind.EPOCHS: "JOB_EPOCH_HISTORY"}
    return {kind: Path(p) for kind, name in names.items() if (p := bindings().param.get(name))}


def is_this_host(address: str) -> bool:
    ip = bare_ip(address) or ""
    try:
        with socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET) as probe:
            probe.bind((ip, 0))
    except OSError:
        return False
    return bool(ip)


def _in_part(part: int, parts: int) -> str:
    """Returns the constraint for one of several parts of a queue or a history.

    It goes by job id, so that a job which changes between parts is still read exactly once.
    """
    return f"(ClusterId + ProcId) % {parts} == {part}" if parts > 1 else "true"


def connect(schedd: ScheddAddress) -> Any:
    return bindings().Schedd(_location(schedd))


def _location(schedd: ScheddAddress) -> Any:
    import classad2

    location = {
        "Name": schedd.name,
        "MyAddress": schedd.address,
        "CondorVersion": schedd.version or bindings().version(),
    }
    return classad2.ClassAd(location)


@dataclass(frozen=True)
class LivePool:
    """The `PoolAccess` that queries real daemons."""

    # By a pool's name, and by each of its collectors.
    token_files: Mapping[str, Path] = field(default_factory=dict)

    @contextmanager
    def _querying(self, address: str, within: str | None) -> Iterator[None]:
        with using_token(self.token_files.get(within or "")), diagnosed(address):
            yield

    def _query(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str], options: int = 0
    ) -> list[Ad]:
        with self._querying(schedd.address, schedd.pool):
            ads = connect(schedd).query(constraint, projection=list(attributes), opts=options)
        return [BoundAd(ad) for ad in ads]

    def _groups(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[tuple[Ad, int]]:
        ads = self._query(schedd, constraint, attributes, bindings().QueryOpt.GroupBy)
        # A schedd that cannot group answers with the jobs themselves.
        return [(ad, int(number(ad, "JobCount") or 1)) for ad in ads]

    def collector_ads(
        self, collector: str, kind: AdKind, attributes: Sequence[str], constraint: str = "true"
    ) -> Iterable[Ad]:
        ad_type = getattr(bindings().AdType, _AD_TYPES[kind])
        with self._querying(collector, collector):
            ads = bindings().Collector(collector).query(ad_type, constraint, list(attributes))
        return map(BoundAd, ads)

    def job_groups(self, schedd: ScheddAddress) -> list[tuple[Ad, int]]:
        # Each attribute costs the schedd about a third more, so Cmd, which tells DAGMan
        # apart, is asked only of the few jobs that could be DAGMan.
        attributes = ["Owner", "JobStatus", "JobUniverse"]
        groups = self._groups(schedd, "true", attributes)
        others = [group for group in groups if group[0].get("JobUniverse") != SCHEDULER_UNIVERSE]
        if len(others) == len(groups):
            return groups
        return others + self._groups(
            schedd, f"JobUniverse == {SCHEDULER_UNIVERSE}", [*attributes, "Cmd"]
        )

    def factory_ads(self, schedd: ScheddAddress) -> list[Ad]:
        return self.factories(schedd, "true", FACTORY_ATTRIBUTES)

    def factories(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[Ad]:
        """Returns the ads of the late-materializing clusters that meet a constraint."""
        return self._query(
            schedd,
            f"ProcId is undefined && JobMaterializeDigestFile isnt undefined && ({constraint})",
            attributes,
            bindings().QueryOpt.IncludeClusterAd | _NO_PROC_ADS,
        )

    def job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: str = "true",
        expected_jobs: int = 0,
    ) -> Iterator[list[Ad]]:
        return self._pages(schedd, attributes, lambda: constraint, expected_jobs)

    def _pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: Callable[[], str],
        expected_jobs: int,
    ) -> Iterator[list[Ad]]:
        """The constraint is made anew for each page, since it can depend on the time."""
        pages = max(1, math.ceil(expected_jobs / JOBS_PER_PAGE))
        for page in range(pages):
            part = f"{_in_part(page, pages)} && ({constraint()}\n)" if pages > 1 else constraint()
            yield self._query(schedd, part, attributes)

    def changed_job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        since: QueuePosition,
        expected_jobs: int,
    ) -> Iterator[list[Ad]]:
        def constraint() -> str:
            # DAGMan's counts of its nodes change while its status stays.
            return f"{changed_since(since, time.time())} || JobUniverse == {SCHEDULER_UNIVERSE}"

        return self._pages(schedd, attributes, constraint, expected_jobs)

    def job_statuses(
        self, schedd: ScheddAddress, owners: Mapping[str, Collection[str]], since: QueuePosition
    ) -> list[JobStatusRow]:
        constraint = f"{with_status_and_owner(owners)} || {changed_since(since, time.time())}"
        ads = self._query(schedd, constraint, ("ClusterId", "ProcId", "JobStatus"))
        return list(map(status_row, ads))

    def whole_job(self, schedd: ScheddAddress, constraint: str) -> Ad | None:
        with self._querying(schedd.address, schedd.pool):
            return next(map(BoundAd, connect(schedd).query(constraint, limit=1)), None)

    def grouped_jobs(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[tuple[Ad, int]]:
        """Returns an ad and a count for each set of jobs that agree in these attributes."""
        # A schedd tests each group's ad against the constraint too, and that has few attributes.
        or_group = f"({constraint}\n) || (JobIds isnt undefined && JobCount isnt undefined)"
        return self._groups(schedd, or_group, attributes)

    def like_jobs(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        return [
            LikeJobs(written_values(ad), jobs, ids[0], ids[-1])
            for ad, jobs in self.grouped_jobs(schedd, constraint, attributes)
            if (ids := (text(ad, "JobIds") or "").split(" "))
        ]

    def daemon_settings(self, address: str, pattern: str, within: str | None) -> dict[str, str]:
        with self._querying(address, within):
            settings = bindings().RemoteParam(_location(ScheddAddress("", address)))
            # What is set only as SCHEDD.NAME is listed so, and the daemon answers for NAME too.
            listed, matches = set(settings), re.compile(pattern).fullmatch
            bare = {name.rpartition(".")[2] for name in listed} - listed
            settings._keys += sorted(name for name in bare if matches(name))
            return {name: settings[name] for name in settings if matches(name)}

    def running_caps(self, schedd: ScheddAddress) -> list[Ad]:
        asked = "MaxJobsRunning isnt undefined", ["MyType", "User", "Name", "MaxJobsRunning"]
        with self._querying(schedd.address, schedd.pool):
            source = connect(schedd)
            return list(
                map(BoundAd, [*source.queryUserAds(*asked), *source.queryProjectAds(*asked)])
            )

    def priorities(self, negotiator: str, within: str | None) -> list[Ad]:
        with self._querying(negotiator, within):
            source = bindings().Negotiator(_location(ScheddAddress("", negotiator)))
            return list(map(BoundAd, source.getPriorities()))

    def history(
        self, schedd: ScheddAddress, query: HistoryQuery, attributes: Sequence[str]
    ) -> list[Ad]:
        source = connect(schedd)
        ask = source.history if query.kind is HistoryKind.JOBS else source.jobEpochHistory
        stops = []
        if mark := query.stop_at:
            attempt = "" if mark.attempt is None else f" && NumShadowStarts =?= {mark.attempt}"
            stops.append(is_job(mark.global_job_id) + attempt)
        if query.not_before:
            stops.append(left_before(query.not_before))
        since = parse_expression(" || ".join(stops)) if stops else None
        with self._querying(schedd.address, schedd.pool):
            ads = ask(
                f"{_in_part(*query.part)} && ({query.constraint})",
                list(attributes),
                match=query.limit,
                since=since,
            )
        return [BoundAd(ad) for ad in ads]

    def history_limits(self, schedd: ScheddAddress) -> HistoryLimits:
        names = ("HISTORY_HELPER_MAX_HISTORY", "MAX_HISTORY_LOG", "MAX_HISTORY_ROTATIONS")
        try:
            settings = self.daemon_settings(schedd.address, "|".join(names), schedd.pool)
            said = [evaluate(settings.get(name) or "undefined", PlainAd({})) for name in names]
        except (SourceError, ValueError):
            return HistoryLimits()
        pairs = zip(said, astuple(HistoryLimits()), strict=True)
        return HistoryLimits(*(v if isinstance(v, int) and v > 0 else usual for v, usual in pairs))

    def history_files(self, schedd: ScheddAddress) -> dict[HistoryKind, Path]:
        """Returns a local schedd's files, by this host's configuration and never by its word."""
        from condorscope.sources.files.history_files import newest_schedd

        if not is_this_host(schedd.address):
            return {}
        return {
            kind: path
            for kind, path in configured_histories().items()
            if newest_schedd(path) == schedd.name
        }

    def as_of(self, schedd: ScheddAddress | None = None) -> float:
        return time.time()
