"""Problems and silences in a terminal."""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime

from condorscope.cli.terminal import coloured, note, print_section, print_table, printable
from condorscope.model.problems import Silence
from condorscope.model.units.formatting import date
from condorscope.outputs.exports import csv_lines
from condorscope.problems import wording
from condorscope.problems.catalog import BUILT_IN
from condorscope.problems.entries import ProblemEntry, ProblemState
from condorscope.problems.grouping import grouped
from condorscope.problems.listing import ProblemDetail, ProblemList

_HEADER = ("ID", "STATE", "BEGAN", "FOR", "RULE", "PROBLEM")
# A terminal has no row that opens, so it lists more of a group than a page does.
_MOST_UNFOLDED = 10
_CSV_FIELDS = (
    *("id", "rule", "subject", "pool", "severity", "state", "since", "until", "unknown_since"),
    *("silenced", "acknowledged", "summary"),
)


def _row(entry: ProblemEntry, now: datetime) -> Sequence[str]:
    remarks = ", ".join(wording.remarks(entry))
    return (
        entry.id,
        entry.severity if entry.state is ProblemState.OPEN else entry.state,
        date(entry.since),
        wording.length(entry, now),
        entry.rule,
        entry.summary + (f" ({remarks})" if remarks else ""),
    )


def _folded_rows(found: ProblemList) -> Iterator[Sequence[str]]:
    """Gives a large group of problems one row, which says how to list them."""
    now, entries = found.generated_at, found.problems
    groups = grouped((entry for entry in entries if not entry.until), BUILT_IN, by_start=False)
    groups += grouped((entry for entry in entries if entry.until), BUILT_IN, by_start=True)
    for group in groups:
        if len(group.members) <= _MOST_UNFOLDED:
            yield from (_row(member, now) for member in group.members)
        else:
            _, state, began, _, rule, _ = _row(group.first, now)
            length = wording.group_length(group, now)
            yield "", state, began, length, rule, f"{group.summary} (--rule lists them)"


def print_list(found: ProblemList, is_filtered: bool, folds: bool) -> None:
    """Prints problems as a table. With `folds`, very many of one rule are one row."""
    such = "such " if is_filtered else ""
    if found.problems:
        rows = (_row(entry, found.generated_at) for entry in found.problems)
        print_table(_HEADER, _folded_rows(found) if folds else rows)
    elif found.since or found.shortfalls:
        print(f"The log has no {such}{'problem in this range' if found.since else 'open problem'}.")
    else:
        print(f"No {such}problem is open.")
    print_section("Not yet past their rule's delay", [each.summary for each in found.pending])
    if found.problems:
        note("`condorscope problems ID` gives the evidence, and what to do.")


def print_csv(found: ProblemList) -> None:
    rows = ([getattr(entry, name) for name in _CSV_FIELDS] for entry in found.problems)
    sys.stdout.writelines(csv_lines(_CSV_FIELDS, rows))


def print_detail(detail: ProblemDetail) -> None:
    entry, now = detail.problem, detail.generated_at
    print(coloured(entry.summary, "bold"))
    print(printable(", ".join([entry.rule, entry.severity, entry.state, *wording.remarks(entry)])))
    print(printable(wording.course(entry, now)))
    print_section("Evidence", entry.evidence or [])
    print_section("What to do", [detail.runbook] if detail.runbook else [])
    if said := entry.acknowledgement:
        print_section("Acknowledged", [f"By {said.by}, at {date(said.at)}.", said.note])
    told = [
        f"{each.to}: {each.kind}, "
        + (f"at {date(each.delivered_at)}" if each.delivered_at else "not delivered")
        for each in entry.told or ()
    ]
    print_section("Who was told", told)
    silences = [f"{s.id}: {wording.scope(s)}, until {date(s.until)}" for s in detail.silences or ()]
    print_section("Silences", silences)
    spells = [f"{each.id}: {wording.course(each, now)}" for each in detail.other_spells]
    print_section(f"Other spells ({detail.other_spells_found:,})", spells)


def print_silences(silences: Sequence[Silence]) -> None:
    if not silences:
        print("No silence is in force.")
        return
    rows = (
        (s.id, s.rule or "every rule", s.subject or "every subject", date(s.until), s.by, s.note)
        for s in silences
    )
    print_table(("ID", "RULE", "SUBJECT", "UNTIL", "BY", "NOTE"), rows)
