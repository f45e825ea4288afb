"""Lays out a user's batches for a terminal, a line each, with what is wrong below it."""

import math
import shlex
import shutil
from collections.abc import Iterator, Sequence
from itertools import groupby

from condorscope.analysis.forecasts.answer import NEEDS_SERVER
from condorscope.analysis.status.answer import Batch, BatchList
from condorscope.cli.terminal import (
    Colour,
    coloured,
    has_unicode,
    is_terminal,
    printable,
    width_of,
    wrapped,
)
from condorscope.model.units import formatting

_WIDTH, _BAR, _SHORTEST_NAME = 80, 10, 12
_STATE_COLOURS: dict[str, Colour] = {
    "done": "green",
    "running": "blue",
    "failed": "red",
    "stuck": "red",
    "halted": "yellow",
}
_TROUBLE_COLOURS: dict[str, Colour] = {"failed": "red", "dagman": "red"}
# Each part of the bar, with its character for terminals that have Unicode and that do not.
_PARTS: tuple[tuple[tuple[str, ...], str, str, Colour | None], ...] = (
    (("done",), "\N{FULL BLOCK}", "#", "green"),
    (("failed", "removed", "futile"), "x", "x", "red"),
    (("unknown",), "?", "?", None),
    (("running",), "\N{MEDIUM SHADE}", "=", "blue"),
    (("held",), "!", "!", "yellow"),
    (("idle", "pending"), "\N{MIDDLE DOT}", ".", "dim"),
)
_FIGURES = {"done": "Done", "failed": "Fail", "running": "Run", "idle": "Idle", "held": "Held"}
_Cell = tuple[str, Colour | None]


def _bar(batch: Batch) -> str:
    """Each part that has any job gets a character, so that one failure among many still shows."""
    sizes = [sum(getattr(batch, word) for word in words) for words, *_ in _PARTS]
    if not batch.total or not any(sizes):
        return " " * _BAR
    cells = [int(size > 0) for size in sizes]
    while sum(cells) < _BAR:
        cells[max(range(len(cells)), key=lambda n: sizes[n] * _BAR / sum(sizes) - cells[n])] += 1
    return "".join(
        coloured((block if has_unicode() else plain) * length, colour)
        for (_, block, plain, colour), length in zip(_PARTS, cells, strict=True)
    )


def _figure(value: int | None) -> str:
    return "?" if value is None else str(value) if value else "-"


def _cut(text: str, width: int) -> str:
    """Shortens a name in its middle, since names often differ only at their end."""
    text, mark = printable(text), "\N{HORIZONTAL ELLIPSIS}" if has_unicode() else "~"
    if width_of(text) <= width:
        return text
    head, tail = text[: width // 2], text[-((width - 1) // 2) :]
    while width_of(head + mark + tail) > width:
        head, tail = (head[:-1], tail) if len(head) > len(tail) else (head, tail[1:])
    return head + mark + tail


def _remarks(batch: Batch) -> Iterator[_Cell]:
    for trouble in batch.troubles:
        colour = _TROUBLE_COLOURS.get(trouble.kind, "yellow")
        yield str(trouble), colour if trouble.is_wrong else "dim"
    others = {
        "removed": "removed",
        "futile": "cut off by a failure",
        "unknown": "left the queue with no record of how",
        "pending": "not started" if batch.is_over else "yet to be submitted",
    }
    if not batch.is_dag:
        others["pending"] = "not yet materialized"
    parts = [f"{getattr(batch, w):,} {says}" for w, says in others.items() if getattr(batch, w)]
    if parts:
        yield "; ".join(parts), "dim"
    if batch.forecast and batch.forecast.range:
        yield f"likely done in {batch.forecast.range}", None


def _table(batches: Sequence[Batch], width: int, with_owner: bool) -> Iterator[list[str]]:
    """Yields the heading, and then the lines of each batch."""
    header = [*_FIGURES.values(), "Total", "CPU"]
    figures = [
        [
            *(_figure(getattr(batch, word)) for word in _FIGURES),
            _figure(batch.total),
            "?" if batch.cpu_efficiency is None else formatting.percent(batch.cpu_efficiency),
        ]
        for batch in batches
    ]
    widths = [max(map(len, column)) for column in zip(header, *figures, strict=True)]
    ids = max(2, *(len(str(batch.cluster_id)) for batch in batches))
    names = [f"{batch.owner}: {batch.name}" if with_owner else batch.name for batch in batches]
    room = width - (ids + len("removed") + _BAR + sum(widths) + len(widths) + 3)
    # Large figures can leave no room for the bar.
    has_bar = room >= _SHORTEST_NAME
    room = max(
        4, min(room + (0 if has_bar else _BAR + 1), max(map(width_of, map(printable, names))))
    )

    def line(job: str, name: str, state: _Cell, bar: str, numbers: Sequence[str]) -> str:
        name = _cut(name, room)
        cells = [job.rjust(ids), name + " " * (room - width_of(name))]
        cells += [coloured(state[0].ljust(len("removed")), state[1]), *[bar] * has_bar]
        return " ".join([*cells, *map(str.rjust, numbers, widths)])

    yield [coloured(line("ID", "Name", ("State", None), "Progress".ljust(_BAR), header), "bold")]
    indent = " " * (ids + 3)
    for batch, name, numbers in zip(batches, names, figures, strict=True):
        state = batch.state, _STATE_COLOURS.get(batch.state)
        lines = [line(str(batch.cluster_id), name, state, _bar(batch), numbers)]
        for remark, colour in _remarks(batch):
            lines += (coloured(part, colour) for part in wrapped(remark, width, indent, 2))
        yield lines


def next_step(found: BatchList, has_several_schedds: bool, is_detailed: bool) -> str | None:
    """The one command that says most about the worst that is wrong."""
    order = ("dagman", "held", "idle", "running", "failed")
    wrong = [
        (batch.is_over, order.index(trouble.kind), -(batch.cluster_id or 0), number, trouble)
        for number, batch in enumerate(found.batches)
        for trouble in batch.troubles
        if trouble.is_wrong and trouble.kind in order
    ]
    if not wrong:
        return None
    *_, number, trouble = min(wrong, key=lambda each: each[:4])
    batch = found.batches[number]
    if batch.is_dag and trouble.kind in ("dagman", "failed"):
        words = ["dag", str(batch.cluster_id)]
    elif trouble.finding:
        words = ["job", str(trouble.job_id)]
    elif trouble.kind == "failed":
        words = ["job", str(trouble.job_id)] if is_detailed else ["status", str(batch.cluster_id)]
    else:
        words = ["why", str(trouble.job_id)]
    return shlex.join(["condorscope", *words, *["--schedd", batch.schedd] * has_several_schedds])


def forecast_note(found: BatchList, has_server: bool) -> str | None:
    """Says once why work that is under way has no forecast."""
    moving = [batch for batch in found.batches if batch.state in ("queued", "running")]
    if moving and not has_server:
        return NEEDS_SERVER
    lacking = (b.forecast for b in moving if b.forecast and not b.forecast.range)
    return next((f"Some have no forecast. {forecast.ground}" for forecast in lacking), None)


def _nothing(found: BatchList) -> str:
    whose = f" of the user {', '.join(found.owners)}" if found.owners else ""
    where = "the queues that can be read" if found.unread_schedds else "the queue"
    return f"No job{whose} is in {where}, and none has ended since {formatting.date(found.since)}."


def status_lines(found: BatchList, height: int | None = None) -> list[str]:
    """Lays out the batches of each schedd. Within a `height`, those that ended go first."""
    width = min(shutil.get_terminal_size().columns, 120) if is_terminal() else _WIDTH
    if not found.batches:
        return wrapped(_nothing(found), width) if found.as_of or not found.unread_schedds else []
    with_owner = found.owners is None or len(found.owners) > 1
    blocks: list[tuple[Batch | None, list[str]]] = []
    for schedd, grouped in groupby(found.batches, key=lambda batch: batch.schedd):
        batches = list(grouped)
        header, *rows = _table(batches, width, with_owner)
        whose = "" if with_owner else f"{batches[0].owner} on "
        title = wrapped(f"{whose}{schedd}, as of {formatting.date(found.as_of)}", width)
        blocks += [(None, [""] * bool(blocks) + title + header), *zip(batches, rows, strict=True)]
    excess, hidden = sum(len(lines) for _, lines in blocks) - (height or math.inf), set[int]()
    ranked = sorted(range(len(blocks)), key=lambda n: (not (b := blocks[n][0]) or not b.is_over, n))
    for number in (n for n in ranked if blocks[n][0]):
        # One line says how many are hidden.
        if excess + bool(hidden) > 0:
            hidden.add(number)
            excess -= len(blocks[number][1])
    shown = [line for n, (_, lines) in enumerate(blocks) if n not in hidden for line in lines]
    return shown + [f"The window has no room for {len(hidden):,} more."] * bool(hidden)
