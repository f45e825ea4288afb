"""Checks all that can be told from a submit file or a DAG alone. It runs in a worker."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import chdir, suppress
from dataclasses import dataclass

from condorscope.analysis.check.dags import DagChecker
from condorscope.analysis.check.descriptions import Description, DescriptionChecker
from condorscope.analysis.check.findings import SubmitFindings
from condorscope.analysis.check.job_sets import JobSet, JobSets, Work
from condorscope.analysis.check.paths import shown
from condorscope.model.errors import NotFound, Unavailable
from condorscope.sources.submit.job_ads import NoJobAds
from condorscope.sources.submit.lines import Place, SubmitRefusal, read_bounded, submit_lines
from condorscope.sources.submit.site import adopt_settings, extended_commands, own_user

# A line that only a DAG file can have.
_DEFINES_A_NODE = re.compile(
    rb"^[ \t]*(JOB|NODE|FINAL|SPLICE|SUBDAG|SERVICE|PROVISIONER|SUBMIT[-_]DESCRIPTION|INCLUDE)"
    rb"[ \t]+[^\s=:@+][^=:\n]*(@=\w*\s*)?$",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class ReadSubmit:
    """What a file would submit, and what is wrong with it."""

    findings: SubmitFindings
    user: str
    sets: list[JobSet]
    works: dict[Work, list[JobSet]]
    jobs: int | None
    is_dag: bool
    nodes: int | None
    # Why some job is in no set, if one is not.
    unmatched: str | None
    # The most jobs that one submit queues, and the queue statement that reaches that.
    largest_submit: tuple[int, Place] | None


def _check_submit_file(checker: DescriptionChecker, path: str, content: bytes) -> None:
    problems, notes = checker.findings.problems, checker.findings.notes
    try:
        lines = submit_lines(path, content)
    except SubmitRefusal as refusal:
        problems.add(refusal.place, "refused", refusal.message)
        checker.leave_out("HTCondor would refuse it")
        return
    use = checker.check(Description(lines, Place(path), {"SUBMIT_FILE": os.path.abspath(path)}))
    for place, kind, at_fault, message in use.faults:
        (notes if kind == "on_machine" else problems).add(place, kind, message, shown(at_fault))


def _note_other_folder(checker: DescriptionChecker, path: str) -> None:
    folder = os.path.dirname(path)
    is_missing = any(p.kind.startswith("missing") for p in checker.findings.problems.listed())
    with suppress(OSError):
        if folder and is_missing and not os.path.samefile(folder, "."):
            message = (
                "HTCondor starts paths from the current folder, not from the file's. "
                f"If you submit it from {folder}, check it from there."
            )
            checker.findings.notes.add(Place(path), "other_folder", message)


def read_submit(
    path: str, folder: str, settings: Mapping[str, str], attributes: Collection[str]
) -> ReadSubmit:
    """Checks a file as if it were submitted from `folder`, to a schedd with these settings.

    Jobs that differ in one of the `attributes`, which are in lower case, are kept apart.
    """
    adopt_settings(settings)
    checker = DescriptionChecker(own_user(), JobSets(attributes), extended_commands(settings))
    nodes = None
    try:
        with chdir(folder):
            content = read_bounded(path)
            if is_dag := path.endswith(".dag") or bool(_DEFINES_A_NODE.search(content)):
                (dag := DagChecker(checker)).check(path)
                nodes = dag.nodes
            else:
                _check_submit_file(checker, path, content)
            _note_other_folder(checker, path)
    except FileNotFoundError as error:
        raise NotFound(f"There is no file {error.filename or path}.") from None
    except NoJobAds as error:
        raise Unavailable(f"{path} cannot be checked: {error}.") from None
    sets = checker.sets
    return ReadSubmit(
        findings=checker.findings,
        user=checker.user,
        sets=list(sets.by_match.values()),
        works={work: [sets.by_match[key] for key in keys] for work, keys in sets.by_work.items()},
        jobs=checker.jobs,
        is_dag=is_dag,
        nodes=nodes,
        unmatched=checker.unmatched,
        largest_submit=checker.largest_submit,
    )
