"""A cluster's failed jobs as a list for `queue ... from`.

No ad holds a job's item. The list has the values with which the submit file gives each job's ad
again. If the file cannot be read, it has the submit commands themselves, as the ads give them.
"""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from condorscope.analysis.batches.inputs import BatchInputs
from condorscope.model.errors import NotFound, UserError
from condorscope.model.tables import Row
from condorscope.model.units.formatting import count
from condorscope.sources.files.submit_templates import (
    COMMANDS,
    COUNTERS,
    ItemSolver,
    SubmitTemplates,
    argument_words,
    parse_submit_file,
    split_item,
)
from condorscope.sources.files.user_files import within

LIST_FILE = "failed.txt"
MOST_ITEMS = 100_000
# What else can differ between a cluster's jobs, and can be set by a column of the list.
_FURTHER_COMMANDS = {"UserLog": "log", "TransferOutputRemaps": "transfer_output_remaps"}
_ATTRIBUTES = (*COMMANDS, *_FURTHER_COMMANDS, "Arguments", "JobSubmitFile", "ClusterId", "ProcId")
_REQUESTS = {
    "requested_cores": "request_cpus",
    "requested_gpus": "request_gpus",
    "memory_requested_bytes": "request_memory",
}
_COMPARED_JOBS, _LARGEST_FILE, _MOST_NAMED = 200, 1 << 20, 10
# What a line cannot hold: a macro, a control character, or the mark of a secret that was hidden.
_UNWRITABLE = re.compile(
    r"\$\w*\(|[\x00-\x08\x0a-\x1f\x7f-\x9f]|:HIDDEN@|=HIDDEN|\\x[89a-f]|\ufffd"
)
Values = Mapping[str, Any]


@dataclass(frozen=True)
class FailedItems:
    """The failed jobs of one cluster as the lines of a file, and the `queue` line that reads it."""

    cluster_id: int
    jobs: int
    # Null if there is no list. `notes` then says why.
    queue_line: str | None
    lines: list[str]
    # The file whose variables the list sets. Null if it sets submit commands instead.
    submit_file: str | None
    notes: list[str]
    # Removes the listed jobs that are still held, so that none runs twice. Null if none is.
    remove_command: str | None = None
    # The batch's first cluster that was submitted after these had failed, and may be their rerun.
    followed_by: int | None = None


class _NoList(Exception):
    """No list can be made that is sure to be right. Its text says why."""


class _OtherFile(Exception):
    """The submit file is of no help, though the ads alone may do. Its text says why."""


def _whole_file(inputs: BatchInputs, owner: str, path: str) -> str:
    pages = [inputs.file_page(owner, path)]
    if pages[0].size > _LARGEST_FILE:
        raise UserError(f"{path} is too large to read here.")
    while 0 < pages[-1].start < pages[-1].end:
        pages.append(inputs.file_page(owner, path, pages[-1].start))
    return "".join(page.text for page in reversed(pages))


def _lines(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Writes each row as a line, and checks that HTCondor will read the same values from it."""
    lines = [", ".join(row) for row in rows]
    for line, row in zip(lines, rows, strict=True):
        is_skipped = line.startswith("#") or line.endswith("\\") or "" in row
        if is_skipped or _UNWRITABLE.search(line) or split_item(line, len(names)) != list(row):
            raise _NoList(f"`queue ... from` cannot read these {', '.join(names)}: {line}")
    return lines


def _listed_items(
    inputs: BatchInputs, owner: str, submit: SubmitTemplates, folder: str
) -> list[list[str]]:
    """The items that a `queue ... from` statement names now. It runs no command."""
    source = re.sub(r"^\[[^\]]*\]\s*", "", submit.items)
    lines: list[str] = []
    if submit.keyword == "from" and source.startswith("("):
        lines = source[1:-1].split("\n")
    elif submit.keyword == "from" and not source.endswith("|"):
        with suppress(UserError):
            lines = _whole_file(inputs, owner, within(folder, source)).split("\n")
    return [split_item(line, len(submit.variables)) for line in lines if line.strip()]


def _complete(
    found: Sequence[dict[str, str]],
    listed: Sequence[Sequence[str]],
    variables: Sequence[str],
    has_same_rows: bool,
) -> None:
    """Adds the variables that no ad shows, where just one listed item has those that it does.

    Of several it takes that in the job's own row, if the list `has_same_rows` as when it was used.
    """
    names = [name.lower() for name in variables]
    by_shown: dict[tuple[str, ...], dict[tuple[str, ...], set[tuple[str, ...]]]] = {}
    for values in found:
        if not (shown := tuple(name for name in names if name in values)):
            continue
        if shown not in by_shown:
            by_shown[shown] = {}
            for item in listed:
                key = tuple(item[names.index(name)] for name in shown)
                by_shown[shown].setdefault(key, set()).add(tuple(item))
        items = by_shown[shown].get(tuple(values[name] for name in shown), set())
        if len(items) > 1 and has_same_rows and "row" in values.keys() - names:
            row = int(values["row"])
            items = items.intersection(map(tuple, listed[row : row + 1]))
        if len(items) == 1:
            values.update(zip(names, *items, strict=True))


def _find_submit_file(
    inputs: BatchInputs, owner: str, ad: Values
) -> tuple[str, str, SubmitTemplates]:
    """The path of a job's submit file, the folder that it was submitted from, and its content."""
    named, folder = ad["JobSubmitFile"], posixpath.normpath(str(ad["Iwd"] or "/"))
    if not isinstance(named, str) or named == "-":
        raise _OtherFile("The jobs' ads name no submit file.")
    refusal = ""
    # The name is as it was typed, and `initialdir` may lead down from where that was.
    for _ in range(3):
        path = within(folder, named)
        try:
            if (submit := parse_submit_file(_whole_file(inputs, owner, path))) is None:
                refusal = refusal or f"{path} is no plain submit file with one `queue` line."
            elif ItemSolver(submit, folder).values(ad) is not None:
                return path, folder, submit
            else:
                refusal = refusal or f"{path} no longer gives these jobs."
        except NotFound:
            pass
        except UserError as error:
            refusal = refusal or str(error)
        folder = posixpath.dirname(folder)
    raise _OtherFile(refusal or f"The submit file {named} was not found.")


def _from_submit_file(
    inputs: BatchInputs, owner: str, ads: Sequence[Values], cluster_size: int | None
) -> tuple[str, list[str], list[list[str]]]:
    """The submit file's path, the variables that it needs, and their values for each job."""
    path, folder, submit = _find_submit_file(inputs, owner, ads[0])
    solver = ItemSolver(submit, folder)
    found = [values for ad in ads if (values := solver.values(ad)) is not None]
    if len(found) < len(ads):
        raise _OtherFile(f"{path} no longer gives these jobs.")
    own = [name.lower() for name in submit.variables]
    if any(name not in values for values in found for name in own):
        listed = _listed_items(inputs, owner, submit, folder)
        has_same_rows = len(listed) * (submit.count or 0) == cluster_size
        _complete(found, listed, submit.variables, has_same_rows)
        if not all(map(solver.agrees, found, ads)):
            raise _OtherFile(f"The items that {path} names no longer give these jobs.")
    counters = submit.used([name for name in COUNTERS if name.lower() not in own])
    # A variable that no line refers to may be a submit command itself, so none is left out.
    names = [*counters, *submit.variables] or ["Process"]
    if unknown := [name for name in names if any(name.lower() not in each for each in found)]:
        raise _NoList(
            f"The jobs' ads do not tell the value of {', '.join(unknown)}, which {path} sets."
        )
    return path, names, [[values[name.lower()] for name in names] for values in found]


def _command_value(attribute: str, ad: Values) -> str:
    if attribute == "Args":
        words = (
            word if re.fullmatch(r"[^\s']+", word) else "'" + word.replace("'", "''") + "'"
            for word in argument_words(ad)
        )
        return '"' + " ".join(words).replace('"', '""') + '"'
    value = str(ad[attribute] or "")
    return f'"{value}"' if attribute == "TransferOutputRemaps" else value


def _from_ads(
    failed: Sequence[Values], others: Sequence[Values]
) -> tuple[list[str], list[list[str]]]:
    """The submit commands in which the jobs differ, and their values for each failed job."""
    commands = {name: spellings[0] for name, spellings in COMMANDS.items()} | _FURTHER_COMMANDS
    values = {name: [_command_value(name, ad) for ad in failed] for name in commands}
    differing = [
        name
        for name in commands
        if len({*values[name], *(_command_value(name, ad) for ad in others)}) > 1
    ]
    if not differing:
        raise _NoList("The jobs' ads do not tell how their items differ.")
    # Only the last column may hold spaces and commas.
    differing.sort(key=lambda name: any(re.search(r"[,\s]", value) for value in values[name]))
    rows = zip(*(values[name] for name in differing), strict=True)
    return [commands[name] for name in differing], list(map(list, rows))


def _unlisted_requests(cluster: Sequence[Row]) -> list[str]:
    """Warns of requests that differ. An ad does not tell one that was typed from a default."""
    differing = [
        command for field, command in _REQUESTS.items() if len({job[field] for job in cluster}) > 1
    ]
    said = f"The jobs also differ in {', '.join(differing)}, which the list does not set."
    return [f"{said} If the items set that, add it as a column."] if differing else []


def _listed(
    inputs: BatchInputs, empty: FailedItems, failed: Sequence[Row], cluster: Sequence[Row]
) -> FailedItems:
    known = inputs.ads_of(failed, _ATTRIBUTES)
    ads = [ad for job in failed if (ad := known.get(job["global_job_id"]))]
    if len(ads) < len(failed) or any(ad["ProcId"] is None or not ad["ClusterId"] for ad in ads):
        raise _NoList("The ads of some of these jobs are no longer on record.")
    path, notes = None, []
    try:
        path, names, rows = _from_submit_file(
            inputs, failed[0]["owner"], ads, failed[0]["cluster_size"]
        )
    except _OtherFile as why:
        spread = cluster[:: -(-len(cluster) // _COMPARED_JOBS)]
        try:
            names, rows = _from_ads(ads, list(inputs.ads_of(spread, _ATTRIBUTES).values()))
        except _NoList as refusal:
            raise _NoList(f"{why} {refusal}") from None
        notes = [
            f"{why} So the list is made from the jobs' ads, and overrides the commands that its "
            "`queue` line names. Check that no other command, such as `environment` or a "
            "`+Name`, uses `$(Process)` or a variable of the old `queue` line.",
            *_unlisted_requests(cluster),
        ]
    queue_line = f"queue {', '.join(names)} from {LIST_FILE}"
    lines = _lines(names, rows)
    return replace(empty, queue_line=queue_line, lines=lines, submit_file=path, notes=notes)


def _omissions(failed: Sequence[Row], cluster: Sequence[Row]) -> list[str]:
    """What a user should know before taking the list for all that is left to run."""
    keys, notes = {job["global_job_id"] for job in failed}, []
    rest = [job for job in cluster if job["global_job_id"] not in keys]
    left_out = {
        "still in the queue": sum(job["outcome"] is None for job in rest),
        "removed on request": sum(job["outcome"] == "removed" for job in rest),
        "with an unknown end": sum(job["outcome"] == "unknown" for job in rest),
        "not yet materialized or not on record": (cluster[0]["cluster_size"] or 0) - len(cluster),
    }
    if parts := [f"{count(jobs)} {what}" for what, jobs in left_out.items() if jobs > 0]:
        notes.append(f"The list leaves out jobs that have not failed: {', '.join(parts)}.")
    return notes


def _remove_command(schedd: str, failed: Sequence[Row]) -> str | None:
    if not (held := [job for job in failed if job["status"] == "held"]):
        return None
    jobs = [f"{job['cluster_id']}.{job['proc_id']}" for job in held]
    if len(held) > _MOST_NAMED:
        # Codes 1, 15 and 16 are the holds that the owner asked for, which are no failures.
        others = f"ClusterId == {held[0]['cluster_id']} && JobStatus == 5"
        jobs = ["-constraint", f"{others} && !member(HoldReasonCode, {{1, 15, 16}})"]
    return shlex.join(["condor_rm", "-name", schedd, *jobs])


def failed_items(
    inputs: BatchInputs, failed: Sequence[Row], cluster: Sequence[Row], most: int = MOST_ITEMS
) -> FailedItems:
    """Lists the `failed` among the jobs of one cluster, unless there are more than `most`."""
    empty = FailedItems(cluster[0]["cluster_id"], len(failed), None, [], None, [])
    if not failed:
        return replace(empty, notes=[f"No job of cluster {empty.cluster_id} has failed."])
    if len(failed) > most:
        command = f"`condorscope status {empty.cluster_id} --failed-items` lists them."
        advice = command if len(failed) <= MOST_ITEMS else f"A list has at most {MOST_ITEMS:,}."
        return replace(empty, notes=[f"There are too many to list here. {advice}"])
    try:
        items = _listed(inputs, empty, sorted(failed, key=lambda job: job["proc_id"] or 0), cluster)
    except (_NoList, UserError) as refusal:
        return replace(empty, notes=[str(refusal)])
    remove = _remove_command(inputs.schedd, failed)
    return replace(items, notes=[*items.notes, *_omissions(failed, cluster)], remove_command=remove)
