"""Decides a constraint for the simulated pool, where most ads need never be made."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from condorscope.model.ads.ad import Ad, PlainAd
from condorscope.sources.classad.clauses import conjuncts
from condorscope.sources.classad.expressions import referenced_attributes, satisfies

_ONE_JOB = re.compile(r'GlobalJobId =\?= "[^"#]*#([0-9]{1,12})\.([0-9]{1,12})#[0-9]+"')
_NAMES = re.compile(r'Name =\?= "[^"\\]*"(?: \|\| Name =\?= "[^"\\]*")*')


def _holds(clause: str, *values: object) -> bool:
    return satisfies(PlainAd(dict(zip(referenced_attributes(clause), values, strict=True))), clause)


class ConstraintFilter:
    """Tests ads against a constraint, and can rule out many by a few of their values."""

    def __init__(self, constraint: str) -> None:
        if job := _ONE_JOB.fullmatch(constraint):
            constraint = f"ClusterId == {int(job[1])} && ProcId == {int(job[2])} && {constraint}"
        # The only names that an ad can have, if the constraint just lists some.
        self.names = constraint.split('"')[1::2] if _NAMES.fullmatch(constraint) else None
        clauses = () if constraint == "true" else conjuncts(constraint)
        self._clauses = [(clause, referenced_attributes(clause)) for clause in clauses]
        self._holds = lru_cache(maxsize=4096, typed=True)(_holds)

    @property
    def attributes(self) -> set[str]:
        """The attributes that the constraint reads."""
        return {name for _, names in self._clauses for name in names}

    def may_pass(self, known: Mapping[str, object]) -> bool:
        """Returns False if no ad with those values can match."""
        return all(
            self._holds(clause, *(known[name] for name in names))
            for clause, names in self._clauses
            if all(name in known for name in names)
        )

    def passing(self, ads: Iterable[Mapping[str, object]]) -> Iterator[Ad]:
        """Yields the ads that match."""
        found: Iterator[Ad] = map(PlainAd, ads)
        return filter(self.passes, found) if self._clauses else found

    def passes(self, ad: Ad) -> bool:
        return all(self._holds(clause, *map(ad.get, names)) for clause, names in self._clauses)
