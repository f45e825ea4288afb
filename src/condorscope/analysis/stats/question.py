"""What `stats` is asked, and the checks of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from condorscope.analysis.stats.bins import PERIODS
from condorscope.analysis.stats.measures import Measure, Quantity, parse_measure
from condorscope.analysis.terms import Term, listed_terms, parse_term
from condorscope.model.errors import UsageError, about_field

MOST_KEYS, MOST_MEASURES = 3, 12
DATES = ("finished_at", "submitted_at", "started_at")


class Subject(NamedTuple):
    """What jobs or machines offer to be grouped and measured by."""

    name: str
    # By name, whether each field is a number.
    fields: Mapping[str, bool]
    measures: Mapping[str, Measure]
    usual_measures: Sequence[str]
    # Those that are worked out from several fields.
    quantities: Mapping[str, Callable[[], Quantity]]


@dataclass(frozen=True)
class Grouping:
    """A question whose texts have been checked."""

    keys: list[Term]
    histogram: Term | None
    measures: list[Measure]

    @property
    def terms(self) -> list[Term]:
        measured = (t for m in self.measures if m.quantity for t in m.quantity.terms)
        return [*self.keys, *filter(None, [self.histogram]), *measured]


@dataclass(frozen=True)
class StatsQuestion:
    """How to group, what to measure, and how many of the groups to give."""

    by: Sequence[str] = ()
    measures: Sequence[str] = ()
    # One of `PERIODS`.
    per: str | None = None
    # One of `DATES`: the time that the range and the periods are of.
    dated_by: str = DATES[0]
    zone: str = "UTC"
    histogram: str | None = None
    # A measure, or `key`, after a minus for descending order. By default the largest come first.
    sort: str | None = None
    # Of distinct keys. Each comes with all its periods or bins.
    limit: int | None = None

    def parsed(self, subject: Subject, environment: bool = False) -> Grouping:
        """Raises UsageError for what cannot be asked."""

        def number(written: str) -> Term:
            term = parse_term(written, subject.fields, environment)
            if not subject.fields.get(term.written, True):
                raise UsageError(f"{term.written} is no number. Group by it instead.")
            return term

        def quantity(written: str) -> Quantity:
            return subject.quantities.get(written, lambda: Quantity.of(number(written)))()

        if self.per not in (None, *PERIODS) or self.dated_by not in DATES:
            with about_field("per" if self.dated_by in DATES else "dated_by"):
                raise UsageError(
                    f"The periods are {', '.join(PERIODS)}, and the times are {', '.join(DATES)}."
                )
        too_many = f"Give at most {MOST_KEYS} keys and {MOST_MEASURES} measures."
        with about_field("by"):
            if len(by := listed_terms(self.by)) > MOST_KEYS:
                raise UsageError(too_many)
            if dated := [name for name in by if name in subject.fields and name.endswith("_at")]:
                raise UsageError(f"To group by {dated[0]}, choose a period, as with --per day.")
            keys = [parse_term(name, subject.fields, environment) for name in by]
        with about_field("histogram"):
            if self.per and self.histogram:
                raise UsageError("A histogram has no periods. Ask for one or the other.")
            histogram = number(self.histogram) if self.histogram else None
        with about_field("measure"):
            if len(names := listed_terms(self.measures) or subject.usual_measures) > MOST_MEASURES:
                raise UsageError(too_many)
            measures = [parse_measure(name, subject.measures, quantity) for name in names]
        if self.sort and self.sort.removeprefix("-") not in ("key", *names):
            with about_field("sort"):
                raise UsageError(f"The groups can be sorted by: {', '.join(('key', *names))}.")
        return Grouping(keys, histogram, measures)
