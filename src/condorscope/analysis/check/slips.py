"""Finds the slips that HTCondor accepts without a word, and that lose a job's input or output."""

import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches

from condorscope.analysis.check import spelling
from condorscope.analysis.check.findings import SubmitFindings
from condorscope.analysis.check.planned_job import PlannedJob
from condorscope.sources.files.user_files import within
from condorscope.sources.submit.command_names import COMMAND_NAMES
from condorscope.sources.submit.description import QueueStatement
from condorscope.sources.submit.lines import Place, SubmitLine

_MACRO = re.compile(r"(?<!\$)\$\(([A-Za-z_]\w*)\)")
_BARE = re.compile(r"\$([A-Za-z_]\w*)\b(?!\()")
_ASSIGNED = re.compile(r"(\w+)\s*=")


def check_macros(
    statement: QueueStatement,
    variables: Sequence[str],
    expanded: Callable[[str], str],
    findings: SubmitFindings,
    node: str | None,
) -> None:
    """Finds `$(name)` for a name that is a typo of one that is set, and `$name` for `$(name)`."""
    known = {name.lower(): name for name in (*statement.commands, *variables)}
    own = [name for name in known if name not in COMMAND_NAMES]
    unused = set(own) - spelling.macros_named(statement.commands.values())
    for command, value in statement.commands.items():
        place = statement.places.get(command.lower(), statement.place)
        for name in _MACRO.findall(value):
            # An empty macro is often meant, as a default is. It is a slip beside an unused one.
            is_empty = name.lower() not in known and not expanded(name)
            if is_empty and (meant := get_close_matches(name.lower(), unused, 1, 0.7)):
                message = (
                    f"`$({name})` is not set, and so is empty. Did you mean `$({known[meant[0]]})`?"
                )
                findings.problems.add(place, "misspelt_macro", message, name, node)
        for name in _BARE.findall(value):
            if name.lower() in unused:
                message = f"`${name}` is passed on as it is. For its value, write `$({name})`."
                findings.notes.add(place, "bare_macro", message, name, node)


def check_shared_output(jobs: Sequence[PlannedJob], findings: SubmitFindings) -> None:
    """Notes an `output` or `error` file that the first two jobs of a cluster both write."""
    for command, attribute in (("output", "out"), ("error", "err")) if len(jobs) > 1 else ():
        paths = {within(job.text("iwd"), job.text(attribute)) for job in jobs}
        named, job = jobs[0].text(attribute), jobs[0]
        if len(paths) == 1 and named not in ("", "/dev/null") and "$$" not in named:
            message = f"Its jobs overwrite each other's {named}. Put `$(Process)` into the name."
            findings.notes.add(job.place(command), "shared_output", message, named, job.node)


def check_last_lines(lines: Iterable[SubmitLine], queue: Place, findings: SubmitFindings) -> None:
    """Finds the commands after the last queue statement, which apply to no job."""
    for line in lines:
        is_after = line.place.file == queue.file and (line.place.line or 0) > (queue.line or 0)
        if is_after and (found := _ASSIGNED.match(line.text)) and found[1].lower() in COMMAND_NAMES:
            message = f"`{found[1]}` comes after the last queue statement, and so has no effect."
            findings.problems.add(line.place, "after_queue", f"{message} Move it up.")
