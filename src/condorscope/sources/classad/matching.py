"""Tests a job against many slots, both ways and clause by clause, with HTCondor's own library.

A clause is evaluated once for each distinct combination of the slot values that it depends on.
"""

import operator
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, cached_property, lru_cache, partial

import classad2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.ad import as_flag, as_number
from condorscope.model.ads.texts import AdTexts, Indices, Mask
from condorscope.sources.classad.clauses import (
    Comparison,
    Reference,
    comparison,
    conjuncts,
    references,
    sole_reference,
    with_usual_signs,
)
from condorscope.sources.classad.evaluated_ads import (
    LITERAL,
    EvaluatedAds,
    combinations,
    literal_numbers,
)
from condorscope.sources.classad.expressions import plain_value
from condorscope.sources.classad.to_texts import bound_ad

JOB, SLOT = "job", "slot"
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_DEEPEST_NAME = 8
_CodesOf = Callable[[str], tuple[Indices, pa.Array]]


@lru_cache(maxsize=16384)
def _parsed(value: str) -> classad2.ExprTree:
    ad = classad2.parseOne(f"A = {value}", classad2.ParserType.Old)
    return classad2.ExprTree(str(ad.lookup("A")) if len(ad) else "error")


def clauses_of(value: str) -> tuple[str, ...]:
    """Splits an attribute's expression at &&, and prints each clause as HTCondor does."""
    # The library prints a list over several lines. Within a string, a line break is escaped.
    return conjuncts(with_usual_signs(re.sub(r"\s*\n\s*", " ", str(_parsed(value)))))


def _numbers(codes_of: _CodesOf, name: str) -> np.ndarray:
    """Returns each ad's value of an attribute, or NaN where it is not written as a number."""
    codes, values = codes_of(name)
    numbers: np.ndarray = np.append(np.asarray(literal_numbers(values)), np.nan)[codes]
    return numbers


def _references(codes_of: _CodesOf, name: str) -> set[Reference]:
    """Returns all that an attribute's expressions refer to, in any of the ads."""
    values = codes_of(name)[1]
    computed = values.filter(pc.invert(pc.match_substring_regex(values, LITERAL)))
    return {reference for text in computed.to_pylist() for reference in references(text)}


class MatchableSlots:
    """Slot ads to match jobs against, with the results that several jobs can share."""

    def __init__(self, ads: AdTexts) -> None:
        self.ads, self.columns = ads, EvaluatedAds(ads)
        self.all = np.arange(len(ads), dtype=np.int32)
        # Each takes an attribute's name. They are not methods, whose cache would keep `self` alive.
        self.codes = cache(ads.codes)
        self.numbers = cache(partial(_numbers, self.codes))
        self.references = cache(partial(_references, self.codes))
        # Like jobs share the result of a clause.
        self.results: dict[Hashable, np.ndarray] = {}

    def requirement_clauses(self, rows: Indices) -> dict[str, Indices]:
        """Returns each clause of these slots' Requirements, with the slots that have it.

        A clause that only names another attribute, such as START, is replaced by that one's
        clauses.
        """
        is_wanted = np.zeros(len(self.all), np.bool_)
        is_wanted[rows] = True
        having = {clause: own[is_wanted[own]] for clause, own in self._clauses.items()}
        return {clause: own for clause, own in having.items() if len(own)}

    @cached_property
    def _clauses(self) -> dict[str, Indices]:
        found: dict[str, list[Indices]] = {}

        def spread(name: str, rows: Indices, depth: int) -> None:
            codes, values = self.codes(name)
            order = np.argsort(codes[rows], kind="stable")
            distinct, starts = np.unique(codes[rows][order], return_index=True)
            for code, alike in zip(distinct, np.split(rows[order], starts[1:]), strict=False):
                clauses = clauses_of(values[code].as_py()) if code >= 0 else ()
                if code < 0 or (depth and len(clauses) == 1 and not references(clauses[0])):
                    clauses = (f"MY.{self._spelling(name)}",)
                for clause in clauses:
                    named = sole_reference(clause)
                    inner = named.name.lower() if named and named.scope != "target" else name
                    if inner != name and inner in self.ads.attributes and depth < _DEEPEST_NAME:
                        spread(inner, alike, depth + 1)
                    else:
                        found.setdefault(clause, []).append(alike)

        spread("requirements", self.all, 0)
        return {clause: np.concatenate(parts) for clause, parts in found.items()}

    def _spelling(self, name: str) -> str:
        return self.ads.attributes[name].name if name in self.ads.attributes else name


class JobSlotMatcher:
    """Evaluates clauses between one job and the slots.

    In its methods, `side` is the ad that a clause belongs to: JOB or SLOT.
    """

    def __init__(self, job: Mapping[str, str], slots: MatchableSlots) -> None:
        self.job = {name.lower(): value for name, value in job.items()}
        self.slots = slots
        self._job_ad = bound_ad(dict(job)).classad

    def reach(self, expression: str, side: str) -> tuple[set[str], set[str]]:
        """Returns the job's and the slots' attributes that an expression leads to, set or not."""
        names: dict[str, set[str]] = {JOB: set(), SLOT: set()}
        waiting = [(reference, side) for reference in references(expression)]
        while waiting:
            reference, own = waiting.pop()
            name, other = reference.name.lower(), SLOT if own == JOB else JOB
            is_own = reference.scope == "my" or (own == JOB and name in self.job)
            for owner in [other] if reference.scope == "target" else [own, other][: 2 - is_own]:
                if name not in names[owner]:
                    names[owner].add(name)
                    inner: Iterable[Reference] = references(self.job.get(name, ""))
                    inner = inner if owner == JOB else self.slots.references(name)
                    waiting += ((further, owner) for further in inner)
        return names[JOB], names[SLOT]

    def value(
        self, expression: str, side: str = JOB, slot: classad2.ClassAd | None = None
    ) -> object:
        """Evaluates an expression between the job and one slot, by default an empty one."""
        ads = self._job_ad, classad2.ClassAd() if slot is None else slot
        return plain_value(classad2.ExprTree(expression), *(ads if side == JOB else ads[::-1]))

    def slot_comparison(self, clause: str, side: str = JOB) -> tuple[str, Comparison] | None:
        """Recognizes a clause that compares one slot attribute with what is the same for all.

        Returns that attribute, and the comparison with it on the left.
        """
        if found := comparison(clause):
            for turned in (found, found.mirrored):
                named = sole_reference(turned.left)
                if not named or named.scope == ("my" if side == JOB else "target"):
                    continue
                in_job = side == JOB and not named.scope and named.name.lower() in self.job
                varies = self.reach(turned.right, side)[1] & self.slots.ads.attributes.keys()
                if not in_job and not varies:
                    return named.name, turned
        return None

    def holds(self, clause: str, side: str, rows: Indices) -> Mask:
        """Returns, for each slot in `rows`, whether the clause is true."""
        in_job, in_slot = self.reach(clause, side)
        key = clause, side, frozenset((name, self.job.get(name)) for name in in_job)
        known = self.slots.results.setdefault(key, np.full(len(self.slots.all), -1, np.int8))
        open_rows = rows[known[rows] < 0]
        if len(open_rows) and (simple := self.slot_comparison(clause, side)):
            # Disk space and deadlines differ from slot to slot, and need only arithmetic.
            name, (_, sign, other) = simple
            limit = as_number(self.value(other, side))
            if sign in _ORDERINGS and limit is not None:
                numbers = self.slots.numbers(name.lower())[open_rows]
                plain = ~np.isnan(numbers)
                known[open_rows[plain]] = _ORDERINGS[sign](numbers[plain], limit)
                open_rows = open_rows[~plain]
        if len(open_rows):
            known[open_rows] = self._evaluate(clause, side, open_rows, in_slot)
        result: Mask = known[rows] == 1
        return result

    def _evaluate(self, clause: str, side: str, rows: Indices, names: set[str]) -> Mask:
        columns = {n: self.slots.codes(n) for n in names if n in self.slots.ads.attributes}
        positions, cases = combinations(columns, rows)
        tree, outcomes = classad2.ExprTree(clause), []
        for case in cases:
            ads = self._job_ad, classad2.parseOne(case, classad2.ParserType.Old)
            outcomes.append(bool(as_flag(plain_value(tree, *(ads if side == JOB else ads[::-1])))))
        result: Mask = np.array(outcomes, np.bool_)[positions]
        return result

    def passing(self, clauses: Iterable[str], rows: Indices) -> Indices:
        """Returns those of the slots for which all these clauses of the job are true."""
        for clause in clauses:
            rows = rows[self.holds(clause, JOB, rows)]
        return rows

    def matching(self, clauses: Iterable[str], rows: Indices) -> Indices:
        """Returns those of the slots that pass these clauses, and whose Requirements are met."""
        rows = self.passing(clauses, rows)
        return without_rows(rows, self.slot_objections(rows).values())

    def slot_objections(self, rows: Indices) -> dict[str, Indices]:
        """Returns each failing clause of the slots' Requirements, and the slots where it fails."""
        failing = {
            clause: having[~self.holds(clause, SLOT, having)]
            for clause, having in self.slots.requirement_clauses(rows).items()
        }
        return {clause: where for clause, where in failing.items() if len(where)}


def without_rows(rows: Indices, others: Iterable[Indices]) -> Indices:
    """Returns the rows that are in none of `others`."""
    kept: Indices = rows[~np.isin(rows, np.concatenate([rows[:0], *others]))]
    return kept


def in_either(rows: Indices, others: Indices) -> Indices:
    """Returns the rows that are in either, in rising order. It is quicker than `np.union1d`."""
    return np.flatnonzero(np.bincount(np.concatenate([rows, others]))).astype(np.int32)


def available_gpus(value: str) -> list[dict[str, object]]:
    """Returns the nested ad of each GPU in the value of a slot's AvailableGPUs."""
    cards = _parsed(value).eval()
    ads = cards if isinstance(cards, list) else []
    return [dict(card) for card in ads if isinstance(card, classad2.ClassAd)]
