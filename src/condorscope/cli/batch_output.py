"""Prints a batch's failures and what to request for it, within 80 columns."""

import shlex
import sys
import textwrap
from collections.abc import Sequence

from condorscope.analysis.batches.failures import FailedJobs
from condorscope.analysis.batches.items import LIST_FILE, FailedItems
from condorscope.analysis.batches.report import BatchReport
from condorscope.analysis.batches.requests import StageRequests, UseDistribution
from condorscope.analysis.batches.wording import measure, measure_title, saving
from condorscope.cli.terminal import Colour, coloured, note, print_json, print_table, printable
from condorscope.model.errors import UserError
from condorscope.model.units.formatting import DASH, count, plural

_WIDTH = 80
_BARS = "▁▂▃▄▅▆▇█"


def _say(text: str, indent: int = 2, colour: Colour | None = None) -> None:
    """Prints prose. Lines to paste go through `_to_paste`, which never breaks them."""
    for line in textwrap.wrap(printable(text), _WIDTH - indent, break_on_hyphens=False):
        print(" " * indent + coloured(line, colour))


def _to_paste(*lines: str) -> None:
    for line in lines:
        print("    " + coloured(line, "green"))


def _histogram(jobs: Sequence[int]) -> str:
    return "".join(_BARS[(n * len(_BARS) - 1) // max(jobs)] if n else "·" for n in jobs)


def _row(use: UseDistribution) -> list[str]:
    used, name = use.used, use.resource
    figures = (used.least, used.median, used.p90, used.most) if used else (None,) * 4
    cells = [measure(value, name) for value in (use.requested, *figures)]
    if name == "run_seconds":
        cells = [cell.replace(" min", "m").replace(" ", "") for cell in cells]
    return ["  " + measure_title(name), *cells, _histogram(used.histogram) if used else DASH]


def _print_stage(stage: StageRequests) -> None:
    print()
    done = f"{count(stage.succeeded)} of {plural(stage.jobs, 'job')} succeeded"
    _say(f"What to request for {stage.stage} ({done}):", 0, "bold")
    if stage.succeeded:
        header = ("", "Asked", "Least", "Median", "90%", "Most", "0 to most")
        print_table(header, map(_row, stage.resources), numbers=range(1, 6))
    if stage.changes:
        _say("Put these lines into the submit file, in place of those of the same names:")
        _to_paste(*stage.lines)
    verdict = stage.withheld or "Nothing that is known calls for other requests."
    for sentence in (*(list(map(saving, stage.changes)) or [verdict]), *stage.notes):
        _say(sentence)


def _print_group(group: FailedJobs, with_stage: bool) -> None:
    stage = f" of {group.stage}" if with_stage else ""
    _say(f"{plural(group.jobs, 'job')}{stage}: {group.title}", 2, "red")
    said = group.stderr.line or f"not shown. {group.stderr.refusal}"
    _say(f"stderr of {group.example_job_id}: {said}", 4)


def _print_rerun(items: FailedItems, command: str) -> None:
    if items.followed_by:
        _say(
            f"Cluster {items.followed_by} was submitted after the failures of cluster "
            f"{items.cluster_id}, and may have run them again. If it has not, this lists them:"
        )
        _to_paste(f"{command} --failed-items")
        return
    if items.queue_line:
        _say(f"To run the {plural(items.jobs, 'failed job')} of cluster {items.cluster_id} again:")
        rest = f"--failed-items > {LIST_FILE}"
        fits = len(f"    {command} {rest}") <= _WIDTH
        _to_paste(*([f"{command} {rest}"] if fits else [f"{command} \\", f"  {rest}"]))
        _to_paste(*filter(None, [items.remove_command]))
        _say(f"Then make this the only queue line of {items.submit_file or 'the submit file'}:")
        _to_paste(items.queue_line)
    else:
        _say(f"There is no list of the failed items of cluster {items.cluster_id} here.")
    for sentence in items.notes:
        _say(sentence)


def same_source(schedd: str | None, server: str | None, pools: Sequence[str] | None) -> str:
    """The flags with which a suggested command asks where this one did."""
    flags = [("--schedd", schedd), ("--server", server), *(("--pool", p) for p in pools or ())]
    return "".join(f" {flag} {shlex.quote(value)}" for flag, value in flags if value)


def print_batch(report: BatchReport, flags: str = "") -> None:
    """Prints both sections. `flags` go into the command that it suggests, such as `--schedd`."""
    if report.refusal:
        note(f"Its failures and what to request are unknown. {report.refusal}")
    if report.failures:
        print("\n" + coloured(f"Failures ({plural(report.failed_jobs, 'job')}):", "bold"))
        stages = {group.stage for group in report.failures} | {s.stage for s in report.requests}
        for group in report.failures:
            _print_group(group, len(stages) > 1)
        if report.other_failed_jobs:
            _say(f"Not shown: {plural(report.other_failed_jobs, 'job')} in smaller groups.")
        for items in report.failed_items:
            _print_rerun(items, f"condorscope status {items.cluster_id}{flags}")
    # A DAG may have two dozen stages, and a table for each would bury the advice.
    is_long = len(report.requests) > 1
    skipped = [s.stage for s in report.requests if is_long and s.withheld]
    for stage in report.requests:
        if stage.stage not in skipped:
            _print_stage(stage)
    if skipped:
        print()
        _say(f"There is no advice yet for {', '.join(skipped)}. `--json` says why.", 0)


def print_failed_items(items: FailedItems, as_json: bool = False) -> None:
    """Prints only the list, so that it can go into a file. All else goes to stderr."""
    if items.jobs and not items.queue_line:
        raise UserError(" ".join(items.notes))
    if as_json:
        print_json(items)
        return
    # A file needs the very characters of each item, and a terminal needs harmless ones.
    for line in map(printable, items.lines) if sys.stdout.isatty() else items.lines:
        print(line)
    if items.queue_line:
        where = items.submit_file or "the submit file"
        note(f"Save the list as {LIST_FILE}, and make this the only queue line of {where}:")
        note(f"  {items.queue_line}")
    if items.remove_command:
        note("First remove those that are still held:")
        note(f"  {items.remove_command}")
    for sentence in items.notes:
        note(sentence)
