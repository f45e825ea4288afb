"""Keeps the output of `status` up to date, in place on a terminal."""

import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from condorscope.analysis.status.answer import BatchList
from condorscope.cli.status_output import status_lines
from condorscope.cli.terminal import coloured, note, wrapped
from condorscope.connection.batches import BatchSource
from condorscope.model.errors import Unavailable

_HOME, _CLEAR_LINE, _CLEAR_BELOW = "\x1b[H", "\x1b[K", "\x1b[J"
# The alternate screen leaves the scrollback as it was.
_ENTER, _LEAVE = "\x1b[?1049h\x1b[?25l", "\x1b[?25h\x1b[?1049l"


def _readings(source: BatchSource, stops_at_end: bool) -> Iterator[BatchList]:
    """Yields each reading. A server that gives no answer is one with a note and no batch."""
    while True:
        started = time.monotonic()
        try:
            found = source.read()
        except Unavailable as error:
            found = BatchList([], None, None, None, ["the server"], [str(error)])
        yield found
        if stops_at_end and found.batches and all(batch.is_over for batch in found.batches):
            return
        time.sleep(max(source.pause, 2 * (time.monotonic() - started)))


def _draw(found: BatchList) -> None:
    width, height = shutil.get_terminal_size()
    notes = [line for text in found.notes for line in wrapped(text, width)]
    footer = [*(coloured(line, "yellow") for line in notes), coloured("Ctrl-C ends this.", "dim")]
    lines = [*status_lines(found, height - len(footer) - 1), "", *footer]
    sys.stdout.write(_HOME + f"{_CLEAR_LINE}\n".join(lines[:height]) + _CLEAR_BELOW)
    sys.stdout.flush()


def watch_in_place(source: BatchSource, stops_at_end: bool) -> BatchList | None:
    """Redraws the screen until Ctrl-C, or the batches' end. Returns the last reading."""
    found = None
    # Otherwise a kill would leave the terminal without its cursor.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.write(_ENTER)
    try:
        with suppress(KeyboardInterrupt):
            for found in _readings(source, stops_at_end):
                _draw(found)
    finally:
        sys.stdout.write(_LEAVE)
    return found


def watch_as_log(source: BatchSource, stops_at_end: bool, as_json: bool) -> None:
    """Prints each reading that differs from the last, for a pipe. JSON is a line for each."""
    from condorscope.outputs.exports import compact_json

    last = None
    for found in _readings(source, stops_at_end):
        if last != (
            shown := ([replace(b, cpu_efficiency=None) for b in found.batches], found.notes)
        ):
            last = shown
            for line in found.notes:
                note(line)
            print(*([compact_json(found)] if as_json else [*status_lines(found), ""]), sep="\n")
            sys.stdout.flush()
