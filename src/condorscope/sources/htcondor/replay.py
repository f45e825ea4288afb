"""A pool as saved dumps show it. No address in them is ever contacted."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from condorscope.model.address import bare_ip
from condorscope.model.ads.ad import Ad, PlainAd, instant, number, text
from condorscope.model.causes import Cause
from condorscope.model.errors import SourceError, UserError
from condorscope.model.history import HistoryKind
from condorscope.sources.classad.expressions import satisfies
from condorscope.sources.classad.to_texts import bound_ads
from condorscope.sources.files.dumps import UnknownFormat, read_file
from condorscope.sources.files.long_format import AdBlock
from condorscope.sources.files.problems import FileProblem
from condorscope.sources.htcondor.job_grouping import group_locally
from condorscope.sources.htcondor.pool_access import (
    AdKind,
    HistoryLimits,
    HistoryQuery,
    JobStatusRow,
    LikeJobs,
    QueuePosition,
    ScheddAddress,
)

_KINDS = {kind.lower(): kind for kind in AdKind} | {"slot": AdKind.SLOT}
_CLOCKS = ("ServerTime", "LastHeardFrom", "MyCurrentTime")
_Keyed = dict[object, Ad]


@dataclass
class Recording:
    """The ads of all dumps, with the newest version of each that is in several."""

    collector_ads: dict[AdKind, _Keyed] = field(default_factory=lambda: defaultdict(dict))
    queues: dict[str, _Keyed] = field(default_factory=lambda: defaultdict(dict))
    problems: list[FileProblem] = field(default_factory=list)


def _date(ad: Ad) -> float | None:
    return next((moment for name in _CLOCKS if (moment := instant(ad, name))), None)


def _keep_newest(ads: _Keyed, key: object, ad: Ad) -> None:
    if key not in ads or (_date(ad) or 0) >= (_date(ads[key]) or 0):
        ads[key] = ad


def _kind(ad: Ad) -> AdKind | None:
    if written := text(ad, "MyType"):
        return _KINDS.get(written.lower())
    # A dump of chosen attributes has no MyType.
    slot_marks = ("SlotType", "TotalSlotCpus", "StartdIpAddr", "Activity", "State")
    return AdKind.SLOT if any(ad.get(name) is not None for name in slot_marks) else None


def _add(recording: Recording, ad: Ad, path: Path) -> bool:
    """Files an ad under its schedd or its kind. Returns False if it is of no known kind."""
    is_job = (text(ad, "MyType") or "job").lower() == "job"
    if is_job and (ad.get("JobStatus") is not None or ad.get("ClusterId") is not None):
        global_id, cluster = text(ad, "GlobalJobId"), number(ad, "ClusterId")
        schedd = global_id.rsplit("#", 2)[0] if global_id else path.name.partition(".")[0]
        key = global_id or ((cluster, number(ad, "ProcId")) if cluster else object())
        _keep_newest(recording.queues[schedd], key, ad)
    elif kind := _kind(ad):
        name, ip = text(ad, "Name"), bare_ip(text(ad, "StartdIpAddr") or "")
        key = (name, ip, text(ad, "ScheddName"), text(ad, "NegotiatorName")) if name else object()
        _keep_newest(recording.collector_ads[kind], key, ad)
    else:
        return False
    return True


@lru_cache(maxsize=1)
def load_recording(paths: tuple[Path, ...]) -> Recording:
    """Reads the dumps, once in each worker. Raises UserError for one that has no usable ad."""
    recording = Recording()
    for path in paths:
        useful = False
        try:
            for item in read_file(path):
                if isinstance(item, FileProblem):
                    recording.problems.append(item)
                elif isinstance(item, AdBlock) and not item.is_epochs:
                    for ad in bound_ads(item.ads):
                        useful |= _add(recording, ad, path)
        except UnknownFormat:
            pass
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        if not useful:
            first = next((f" ({p})" for p in recording.problems if p.file == str(path)), "")
            raise UserError(
                f"{path} holds no job or pool ad{first}. Save one with "
                "`condor_status -any -long` or `condor_q -allusers -long`."
            )
    return recording


def _is_factory(ad: Ad) -> bool:
    return ad.get("ProcId") is None and ad.get("JobMaterializeNextProcId") is not None


@dataclass(frozen=True)
class ReplayedPool:
    """The `PoolAccess` that answers from saved dumps."""

    paths: tuple[Path, ...]

    def survey(self) -> tuple[list[str], list[FileProblem]]:
        """Returns the schedds whose queues were saved, and what could not be read."""
        recording = load_recording(self.paths)
        return sorted(recording.queues), recording.problems

    def collector_ads(
        self, collector: str, kind: AdKind, attributes: Sequence[str], constraint: str = "true"
    ) -> Iterable[Ad]:
        recording = load_recording(self.paths)
        ads = list(recording.collector_ads[kind].values())
        if kind is AdKind.SLOT and not ads:
            raise SourceError(Cause.NOT_RECORDED, "they hold no slot ad")
        if kind is AdKind.SCHEDD:
            ads += [
                PlainAd({"Name": name, "MyAddress": name})
                for name in recording.queues.keys() - {text(ad, "Name") for ad in ads}
            ]
        return [ad for ad in ads if satisfies(ad, constraint)]

    def _queue(self, schedd: ScheddAddress) -> Iterable[Ad]:
        return load_recording(self.paths).queues[schedd.name].values()

    def job_groups(self, schedd: ScheddAddress) -> list[tuple[Ad, int]]:
        return [(ad, 1) for ad in self._queue(schedd) if not _is_factory(ad)]

    def factory_ads(self, schedd: ScheddAddress) -> list[Ad]:
        return [ad for ad in self._queue(schedd) if _is_factory(ad)]

    def job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        constraint: str = "true",
        expected_jobs: int = 0,
    ) -> Iterator[list[Ad]]:
        yield [ad for ad, _ in self.job_groups(schedd) if satisfies(ad, constraint)]

    def changed_job_pages(
        self,
        schedd: ScheddAddress,
        attributes: Sequence[str],
        since: QueuePosition,
        expected_jobs: int,
    ) -> Iterator[list[Ad]]:
        raise SourceError(Cause.NOT_RECORDED)

    def job_statuses(
        self, schedd: ScheddAddress, owners: Mapping[str, Collection[str]], since: QueuePosition
    ) -> list[JobStatusRow]:
        raise SourceError(Cause.NOT_RECORDED)

    def whole_job(self, schedd: ScheddAddress, constraint: str) -> Ad | None:
        return next((ad for page in self.job_pages(schedd, (), constraint) for ad in page), None)

    def like_jobs(
        self, schedd: ScheddAddress, constraint: str, attributes: Sequence[str]
    ) -> list[LikeJobs]:
        ads = next(self.job_pages(schedd, (), constraint))
        return group_locally(((ad, 1) for ad in ads), attributes)

    def daemon_settings(self, address: str, pattern: str, within: str | None) -> dict[str, str]:
        raise SourceError(Cause.NOT_RECORDED)

    def running_caps(self, schedd: ScheddAddress) -> list[Ad]:
        raise SourceError(Cause.NOT_RECORDED)

    def priorities(self, negotiator: str, within: str | None) -> list[Ad]:
        raise SourceError(Cause.NOT_RECORDED)

    def history(
        self, schedd: ScheddAddress, query: HistoryQuery, attributes: Sequence[str]
    ) -> list[Ad]:
        raise SourceError(Cause.NOT_RECORDED)

    def history_limits(self, schedd: ScheddAddress) -> HistoryLimits:
        return HistoryLimits()

    def history_files(self, schedd: ScheddAddress) -> dict[HistoryKind, Path]:
        return {}

    def as_of(self, schedd: ScheddAddress | None = None) -> float | None:
        kinds = load_recording(self.paths).collector_ads.values()
        ads = self._queue(schedd) if schedd else (ad for kind in kinds for ad in kind.values())
        return max(filter(None, map(_date, ads)), default=None)
