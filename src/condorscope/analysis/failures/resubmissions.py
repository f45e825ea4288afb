"""The commands that submit failed DAGs again, for those that no later run has taken over."""

import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from shlex import join
from typing import Any, NamedTuple

from condorscope.analysis.failures.commands import DagKey
from condorscope.analysis.jobs.queued import QueuedJobs
from condorscope.collect.job_reader import JobReader
from condorscope.model.ads.ad import text
from condorscope.model.tables import rows_of
from condorscope.model.vocabulary import UNKNOWN_NAME, Outcome
from condorscope.sources.classad.to_texts import bound_ad
from condorscope.sources.dagman.arguments import split_arguments, values_of
from condorscope.store.jobs import JobStore
from condorscope.store.query import Selection

# Each costs a read of the store, so only the latest DAGs get a command.
_MOST_ADS = 50
_MOST_RUNS, _DEEPEST_SUBDAG = 100_000, 10
_FIELDS = (
    *("global_job_id", "schedd", "cluster_id", "dagman_cluster_id", "owner", "working_folder"),
    *("workflow", "outcome", "submitted_at"),
)
# DAGMan takes these as `condor_submit_dag` does, and a rescue file does not repeat them.
_OPTIONS = ("-maxidle", "-maxjobs", "-maxpre", "-maxpost", "-priority")
_SWITCHES = ("-usedagdir", "-alwaysrunpost")
_UNSUCCESSFUL = (Outcome.FAILED, Outcome.KILLED, Outcome.REMOVED)

Run = Mapping[str, Any]


class _Submission(NamedTuple):
    """What was given to `condor_submit_dag`."""

    dag_files: list[str]
    options: list[str]

    def path(self, folder: str) -> str:
        """The first DAG file, after which DAGMan names its rescue files."""
        return posixpath.normpath(posixpath.join(folder, self.dag_files[0]))


class _Submissions:
    """Reads how DAGs were submitted, from a limited number of DAGMan jobs' stored ads."""

    def __init__(self, stored: JobStore) -> None:
        self._stored, self._read = stored, dict[str, _Submission | None]()

    def of(self, run: Run) -> _Submission | None:
        key = run["global_job_id"]
        if key not in self._read and run["outcome"] and len(self._read) < _MOST_ADS:
            found = self._stored.job(key)
            ad = bound_ad(found[1] if found else {})
            words = split_arguments(text(ad, "Arguments") or text(ad, "Args") or "")
            options = [word.lower() for word in words if word.lower() in _SWITCHES]
            for flag in _OPTIONS:
                options += (w for v in values_of(flag, words) if v != "0" for w in (flag, v))
            files = values_of("-dag", words)
            self._read[key] = _Submission(files, options) if files else None
        return self._read.get(key)


def _file_in_name(run: Run) -> str | None:
    """The DAG file's name, which begins a run's batch name unless its owner chose another."""
    name, _, cluster = (run["workflow"] or "").rpartition("+")
    return name if cluster == str(run["cluster_id"]) else None


def _command(run: Run, later: Iterable[Run], submissions: _Submissions) -> str | None:
    """The command for a run's DAG, unless one of `later` may be a run of the same DAG."""
    name = _file_in_name(run)
    if not (own := submissions.of(run)):
        return None
    folder = run["working_folder"]
    for other in (other for other in later if not name or _file_in_name(other) in (name, None)):
        theirs = submissions.of(other)
        if not theirs or theirs.path(folder) == own.path(folder):
            return None
    submit = join(["condor_submit_dag", *own.options, *own.dag_files])
    return f"{join(['cd', folder])} && {submit}"


def _outermost(run: Run, by_cluster: Mapping[tuple[str, int], Run]) -> Run | None:
    """The DAG that its owner submitted, of which a run may be a sub-DAG."""
    for _ in range(_DEEPEST_SUBDAG):
        if run["dagman_cluster_id"] is None:
            return run
        outer = by_cluster.get((run["schedd"], run["dagman_cluster_id"]))
        if outer is None or outer["owner"] != run["owner"]:
            return None
        run = outer
    return None


def dag_resubmissions(
    reader: JobReader, queues: QueuedJobs, since: float, is_shown: Callable[[str], bool]
) -> dict[DagKey, str]:
    """The command for each DAG that ended badly from `since` on, and is still to be run again.

    It looks up to the present, whatever range is asked about, since a rescue may have come later.
    """
    with reader.select(Selection({"role": ["dagman"]}, since), queues.jobs) as selected:
        runs: Sequence[Run] = rows_of(selected.fields(_FIELDS, _MOST_RUNS))
    if len(runs) == _MOST_RUNS:
        return {}
    # A rescue may be running in a queue that cannot be read.
    unread = {source.name for source in queues.missing}
    runs = [r for r in runs if is_shown(r["owner"] or UNKNOWN_NAME) and r["schedd"] not in unread]
    runs = sorted(runs, key=lambda run: (run["submitted_at"] or 0, run["cluster_id"] or 0))
    submissions, commands = _Submissions(reader.stored), dict[str, str | None]()
    # By owner and folder, the later runs that succeeded or may yet. Schedds can share a folder.
    later: dict[tuple[str, str], list[Run]] = {}
    for run in reversed(runs):
        if run["dagman_cluster_id"] is None and run["working_folder"]:
            in_folder = later.setdefault((run["owner"], run["working_folder"]), [])
            if run["outcome"] not in _UNSUCCESSFUL:
                in_folder.append(run)
            elif len(commands) < _MOST_ADS:
                commands[run["global_job_id"]] = _command(run, in_folder, submissions)
    by_cluster = {(run["schedd"], run["cluster_id"]): run for run in runs}
    return {
        (run["schedd"], run["owner"], f"dag:{run['cluster_id']}"): command
        for run in runs
        if (outer := _outermost(run, by_cluster))
        and (command := commands.get(outer["global_job_id"]))
    }
