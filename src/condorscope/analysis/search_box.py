"""What does this text name: a job, a workflow, a user, a machine, a project, a site or an
institution?
"""

import re
import time
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.accounting.usage_totals import UsageInputs, UsageTotals
from condorscope.analysis.jobs.finding import jobs_with_id
from condorscope.analysis.jobs.found import JOB_ID
from condorscope.analysis.jobs.queued import queued_jobs
from condorscope.analysis.machines.core_blocks import core_block_table
from condorscope.analysis.pool.health import SourceStatus
from condorscope.analysis.workflows.keys import stand_in_job, title_of
from condorscope.auth import policy
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.model.tables import rows_of
from condorscope.model.units.times import DAY
from condorscope.settings.sections.mosaic import MosaicSettings
from condorscope.store.query import Selection

Kind = Literal[
    "job", "workflow", "user", "machine", "project", "site", "contributor", "institution"
]
MOST_OF_A_KIND, WORKFLOW_DAYS = 20, 30
_CLUSTER = re.compile(r"(?:dag:|cluster:)?([0-9]{1,12})")
_GLOBAL_JOB_ID = re.compile(rf"[^#]+#({JOB_ID.pattern})#[0-9]+")
_WORKFLOW_FIELDS = ("schedd", "workflow_id", "owner", "workflow")


@dataclass(frozen=True)
class NameMatch:
    """A job, workflow, user, machine, project, site or institution that matches the typed text."""

    # An institution is a contributor if it runs sites, and an institution if it has projects.
    kind: Kind
    name: str
    # What its own route takes: a GlobalJobId, a workflow's id, or else the name.
    key: str
    # True if the name is what was typed, and does not only contain it.
    exact: bool
    schedd: str | None = None
    owner: str | None = None
    status: str | None = None


@dataclass(frozen=True)
class NameMatches:
    """Everything whose name or id matches the typed text."""

    text: str
    matches: list[NameMatch]
    # Of each kind, how many more there are.
    more: dict[Kind, int]
    missing: list[SourceStatus]

    @property
    def meant(self) -> NameMatch | None:
        """The only exact match, or else the only match. None if there is a choice."""
        best = [match for match in self.matches if match.exact] or self.matches
        return best[0] if len(best) == 1 else None


def _folded(name: str) -> str:
    """Drops case and accents, so that "zurich" finds Zürich."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _named(kind: Kind, names: Iterable[str | None], text: str) -> Iterator[NameMatch]:
    text = _folded(text)
    for name in sorted(set(filter(None, names))):
        if text in (folded := _folded(name)):
            is_short_name = kind == "machine" and folded.partition(".")[0] == text
            yield NameMatch(kind, name, name, folded == text or is_short_name)


class _Finder:
    """Looks a text up among jobs, workflows, users and machines."""

    def __init__(self, inputs: UsageInputs, mosaic: MosaicSettings, viewer: Viewer) -> None:
        self._reader, self._machines, self._mosaic = inputs.jobs, inputs.machines, mosaic
        self._viewer, self.queues = viewer, queued_jobs(inputs.jobs, viewer)
        self._recent = Selection(since=time.time() - WORKFLOW_DAYS * DAY)

    def _counts(self, selection: Selection, *keys: str) -> pa.Table:
        with self._reader.select(selection, self.queues.jobs) as selected:
            return selected.counts(keys)

    def jobs(self, job_id: str, key: str | None = None, exact: bool = True) -> Iterator[NameMatch]:
        for job in jobs_with_id(self._reader, self._viewer, job_id, asks_schedds=exact):
            if key in (None, job.global_job_id):
                status = job.outcome or job.status
                yield NameMatch(
                    "job", job_id, job.global_job_id, exact, job.schedd, job.owner, status
                )

    def _workflows(self, found: pa.Table, text: str) -> Iterator[NameMatch]:
        rows = rows_of(found.sort_by([("workflow_id", "descending"), ("schedd", "ascending")]))
        for (schedd, key), row in {(r["schedd"], r["workflow_id"]): r for r in rows}.items():
            if (
                schedd
                and key
                and policy.sees_job(self._viewer, stand_in_job(schedd, row["owner"], key))
            ):
                name = title_of(key, {**row, "command": None})
                exact = text in (key, name.casefold()) or key.partition(":")[2] == text
                yield NameMatch("workflow", name, key, exact, schedd, row["owner"])

    def cluster(self, cluster: int, text: str) -> Iterator[NameMatch]:
        found = self._counts(Selection({"cluster_id": [cluster]}), *_WORKFLOW_FIELDS)
        jobs = list(self.jobs(f"{cluster}.0", exact=False))
        if found["jobs"].to_pylist() == [1] and jobs and not _runs_a_dag(found, cluster):
            return iter(jobs)
        return iter([*self._workflows(found, text), *jobs])

    def workflows(self, text: str) -> Iterator[NameMatch]:
        found = self._counts(self._recent, *_WORKFLOW_FIELDS)
        named = found.filter(pc.match_substring(found["workflow"], text, ignore_case=True))
        return self._workflows(named, text)

    def users_and_projects(self, text: str) -> Iterator[NameMatch]:
        found = self._counts(Selection(), "owner", "project")
        # HTCondor's own tools print a user as name@domain.
        yield from _named("user", found["owner"].to_pylist(), text.partition("@")[0] or text)
        yield from _named("project", found["project"].to_pylist(), text)

    def machines(self, text: str) -> Iterator[NameMatch]:
        text = text.rpartition("@")[2] or text
        present = core_block_table(self._reader.snapshot, clock(), self._mosaic)["machine"].unique()
        names = {*present.to_pylist(), *self._machines.latest(0)["machine"].to_pylist()}
        if found := list(_named("machine", names, text)):
            return iter(found)
        # A machine may be known only from its jobs, as when those were imported.
        selections = Selection({"machine": [text]}), self._recent
        ran_jobs = (
            self._counts(selection, "machine")["machine"].to_pylist() for selection in selections
        )
        return _named("machine", chain(*ran_jobs), text)


def _runs_a_dag(found: pa.Table, cluster: int) -> bool:
    return bool(found["workflow_id"][0].as_py() == f"dag:{cluster}")


def _candidates(
    finder: _Finder, inputs: UsageInputs, viewer: Viewer, typed: str
) -> Iterator[NameMatch]:
    text = typed.casefold()
    if policy.sees_details(viewer):
        whole = _GLOBAL_JOB_ID.fullmatch(typed)
        if whole or JOB_ID.fullmatch(typed):
            yield from finder.jobs(whole[1], typed) if whole else finder.jobs(typed)
            return
        if cluster := _CLUSTER.fullmatch(text):
            yield from (found := list(finder.cluster(int(cluster[1]), text)))
            if found:
                return
        yield from finder.users_and_projects(text)
        yield from finder.machines(text)
        yield from finder.workflows(text)
    totals = UsageTotals(inputs, viewer, None, None)
    projects, sites = totals.rows("project", {}), totals.rows("site", {})
    yield from _named("project", (row.name for row in projects), text)
    yield from _named("site", (row.name for row in sites), text)
    yield from _named("contributor", (row.institution for row in sites), text)
    yield from _named("institution", (row.institution for row in projects), text)


def search_names(
    inputs: UsageInputs, mosaic: MosaicSettings, viewer: Viewer, typed: str
) -> NameMatches:
    """Everything that the viewer may see whose name or id holds the typed text."""
    typed, finder = typed.strip(), _Finder(inputs, mosaic, viewer)
    by_kind: dict[Kind, list[NameMatch]] = {}
    for match in dict.fromkeys(_candidates(finder, inputs, viewer, typed) if typed else ()):
        by_kind.setdefault(match.kind, []).append(match)
    shown = (
        sorted(of_kind, key=lambda m: not m.exact)[:MOST_OF_A_KIND] for of_kind in by_kind.values()
    )
    return NameMatches(
        text=typed,
        matches=[match for of_kind in shown for match in of_kind],
        more={k: rest for k, of_kind in by_kind.items() if (rest := len(of_kind[MOST_OF_A_KIND:]))},
        missing=finder.queues.missing,
    )
