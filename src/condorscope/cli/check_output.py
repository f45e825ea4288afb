"""Prints the answer of `condorscope check` for a person."""

from condorscope.analysis.check.answer import CheckAnswer, JobProspect, SubmitProblem
from condorscope.analysis.why.answer import WAITS_ITS_TURN
from condorscope.cli.forecast_output import print_forecasts
from condorscope.cli.terminal import coloured, print_section, print_table, printable
from condorscope.model.units.formatting import count, label, plural, size

_MOST_ROWS = 15


def _line(problem: SubmitProblem) -> str:
    place = f"{problem.file}:{problem.line}" if problem.line else problem.file
    return f"{place}: {f'Node {problem.node}: ' if problem.node else ''}{problem.message}"


def _headline(answer: CheckAnswer) -> str:
    sizes = [(answer.nodes, "node"), (answer.jobs, "job")]
    has = "".join(f"{plural(number, noun)}, " for number, noun in sizes if number is not None)
    found = plural(len(answer.problems), "problem") if answer.problems else "no problem found"
    if answer.never_runs and not answer.problems:
        found = "could never run" if len(answer.prospects) == 1 else "some could never run"
    colour = coloured(found, "green" if answer.is_sound else "red")
    return f"{printable(answer.file)}: {has}{colour}."


def _room(answer: CheckAnswer, only: JobProspect) -> str | None:
    if only.never_runs or only.room_now is None:
        return None
    said = f"There is room for {plural(only.room_now, 'such job')} now"
    if only.room_when_empty is not None:
        said += f", and for {only.room_when_empty:,} in the slots when they are empty"
    if answer.at_once and answer.jobs and answer.jobs > 1:
        some = "All" if answer.at_once == answer.jobs else f"{answer.at_once:,} of"
        return f"{some} its {answer.jobs:,} jobs could run at once, if no other job waits. {said}."
    return f"{said}."


def _print_prospects(prospects: list[JobProspect]) -> None:
    header = ["Like", "Jobs", "Cores", "Memory", "Disk", "GPUs", "Room now", "If empty", "Verdict"]
    rows = [
        [
            *(each.first, count(each.jobs), count(each.cores), size(each.memory_bytes)),
            *(size(each.disk_bytes), count(each.gpus or 0), count(each.room_now)),
            *(count(each.room_when_empty), label(each.verdict)),
        ]
        for each in prospects[:_MOST_ROWS]
    ]
    print()
    print_table(header, rows, numbers=range(1, 8))
    if len(prospects) > _MOST_ROWS:
        print(f"{plural(len(prospects) - _MOST_ROWS, 'more kind')} of job are in --json.")


def print_check(answer: CheckAnswer) -> None:
    print(_headline(answer))
    print_section("Problems", [_line(problem) for problem in answer.problems])
    print_section("Notes", [_line(note) for note in answer.notes])
    room = _room(answer, answer.prospects[0]) if len(answer.prospects) == 1 else None
    title = f"On {answer.schedd}" if answer.schedd else "In the pool"
    if answer.problems and answer.prospects:
        title += ", apart from those problems"
    print_section(title, [answer.summary, room or "", *answer.evidence])
    print_section("What to do", answer.suggestions)
    print_forecasts(answer.forecasts, answer.is_sound and answer.verdict in WAITS_ITS_TURN)
    if len(answer.prospects) > 1:
        _print_prospects(answer.prospects)
