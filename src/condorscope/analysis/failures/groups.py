"""The largest groups of like failures, with their side and commands, and the jobs in one."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import pyarrow.compute as pc

from condorscope.analysis.failures.blame import RunCounts, blame
from condorscope.analysis.failures.commands import (
    COMMAND_COLUMNS,
    DagCommands,
    DagKey,
    ReleaseCommands,
)
from condorscope.analysis.failures.group_tallies import failures_in_parts, tally_groups
from condorscope.analysis.failures.timeline import EndingTimeline
from condorscope.model.ads.texts import as_mask
from condorscope.model.tables import Row, decoded, rows_of
from condorscope.model.units.formatting import plural
from condorscope.model.units.times import moment

MOST_GROUPS = 200
EXPORT_HEADER = ("global_job_id", "job_id", "schedd", "owner", "dag_node", "machine", "time")


@dataclass(frozen=True)
class FailureGroup:
    """Failures that look alike, with who is to blame, the evidence, and commands to retry."""

    id: str
    kind: str
    signature: str
    command: str | None
    jobs: int
    machines: int
    owners: dict[str, int]
    first_at: datetime | None
    last_at: datetime | None
    blame: str
    evidence: list[str]
    example: str
    commands: list[str]
    # For a hold, what `why` would advise before a release.
    fix: str | None = None
    # Of its jobs, those that have since succeeded, or wait or run again. They have not `failed`.
    retried_jobs: int = 0
    # Its failed jobs that are neither held nor in a DAG, which no command runs again.
    loose_jobs: int = 0

    @property
    def remarks(self) -> list[str]:
        """Says which of its jobs the count of failed jobs, or its commands, leave out."""
        said = []
        if self.retried_jobs:
            retried = plural(self.retried_jobs, "job")
            said.append(f"Since tried again, and so not counted as failed: {retried}.")
        if self.loose_jobs and self.commands:
            said.append(
                f"The commands leave out {plural(self.loose_jobs, 'job')} of no DAG. "
                "`condorscope status CLUSTER --failed-items` lists a cluster's."
            )
        return said


def _commands(
    timeline: EndingTimeline,
    groups: Collection[str],
    resubmissions: Mapping[DagKey, str],
    is_shown: Callable[[str], bool],
) -> tuple[dict[str, list[str]], Counter[str]]:
    """Returns each group's commands, and the number of its jobs that no command can run again."""
    loose = Counter[str]()
    releases, dags = defaultdict[str, ReleaseCommands](ReleaseCommands), DagCommands(resubmissions)
    for part in failures_in_parts(timeline, COMMAND_COLUMNS, is_shown):
        is_held = part.endings["status"].to_numpy() == "held"
        in_no_dag = as_mask(pc.and_(part.endings["dag_node"].is_null(), part.endings["is_last"]))
        for key in part.groups.keys() & groups:
            own = part.groups[key][part.is_shown[part.groups[key]]]
            loose[key] += int((in_no_dag[own] & ~is_held[own]).sum())
            if len(held := own[is_held[own]]):
                hold = timeline.modes[part.runs.mode[held[0]]].hold
                releases[key].add(part.endings.take(held), hold)
            if resubmissions:
                dags.add(key, part.endings.take(own))
    again = dags.by_group(timeline.files)
    return {key: [*releases[key].commands(), *again.get(key, ())] for key in groups}, loose


def group_failures(
    timeline: EndingTimeline,
    resubmissions: Mapping[DagKey, str],
    is_shown: Callable[[str], bool] = lambda owner: True,
) -> tuple[list[FailureGroup], int]:
    """Returns the largest groups of the owners that pass `is_shown`, and how many more there are.

    All jobs serve as evidence. `find_incidents` and `find_black_holes` must have run.
    """
    tallies, counts = tally_groups(timeline, is_shown), RunCounts(timeline)
    largest = sorted(tallies, key=lambda k: (-tallies[k].owners.total(), tallies[k].first_at))
    commands, loose = _commands(timeline, largest[:MOST_GROUPS], resubmissions, is_shown)
    groups = []
    for key in commands:
        tally = tallies[key]
        programs = {timeline.works[work][1] for work in tally.works}
        side, evidence = blame(tally, counts)
        groups.append(
            FailureGroup(
                id=key,
                kind=tally.mode.kind or "",
                signature=tally.mode.signature or "",
                command=programs.pop() if len(programs) == 1 else None,
                jobs=tally.owners.total(),
                machines=len(tally.machines),
                owners={timeline.owners[n]: jobs for n, jobs in tally.owners.most_common()},
                first_at=moment(tally.first_at),
                last_at=moment(tally.last_at),
                blame=side,
                evidence=evidence,
                example=tally.example,
                commands=commands[key],
                fix=tally.mode.fix if tally.retried < tally.owners.total() else None,
                retried_jobs=tally.retried,
                loose_jobs=loose[key],
            )
        )
    return groups, len(largest[MOST_GROUPS:])


def last_failures(
    timeline: EndingTimeline, group: str, is_shown: Callable[[str], bool]
) -> Iterator[Row]:
    """Yields each job's last failure in one group, with the columns of `EXPORT_HEADER`."""
    unfinished: dict[str, Row] = {}
    for part in failures_in_parts(timeline, (*EXPORT_HEADER, "finished_at"), is_shown):
        if (places := part.groups.get(group)) is not None:
            failures = rows_of(decoded(part.endings.take(places[part.is_shown[places]])))
            unfinished |= {failure["global_job_id"]: failure for failure in failures}
        until = part.runs.time[-1].item()
        done = [key for key, row in unfinished.items() if (row["finished_at"] or math.inf) <= until]
        yield from map(unfinished.pop, done)
    yield from unfinished.values()
