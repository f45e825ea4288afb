"""Evaluates in a daemon's ads what the daemon is not asked to: values, and costly constraints."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import pyarrow as pa

from condorscope.model.ads.ad import Ad
from condorscope.model.ads.secrets import without_secrets
from condorscope.model.ads.texts import AdTexts
from condorscope.model.ads.values import with_values
from condorscope.sources.classad.constraints import Expression
from condorscope.sources.classad.to_texts import texts_of

# Past these, whole ads are asked for.
_MOST_ROUNDS, _MOST_NAMES = 3, 400


@dataclass(frozen=True)
class LocalEvaluation:
    """Keeps the ads that meet `constraint`, and gives each a `value_column` for all `values`."""

    constraint: Expression | None = None
    values: tuple[Expression, ...] = ()

    @classmethod
    def of(cls, constraint: Expression | None, values: Iterable[Expression]) -> "LocalEvaluation":
        """Leaves the constraint out if the daemon decides all of it."""
        return cls(
            constraint if constraint and not constraint.suits_daemons else None, tuple(values)
        )

    @property
    def expressions(self) -> list[Expression]:
        return [*filter(None, [self.constraint]), *self.values]

    def _needed(self, ads: AdTexts) -> set[str] | None:
        needs = [expression.needed(ads) for expression in self.expressions]
        return None if None in needs else set().union(*filter(None, needs))

    def _applied(self, ads: AdTexts, rows: pa.Table) -> pa.Table:
        ads = without_secrets(ads, any(each.with_environment for each in self.expressions))
        matches = self.constraint.evaluate(ads).is_true if self.constraint else None
        if matches is not None:
            ads, rows = ads.filter(matches), rows.filter(matches)
        return with_values(rows, self.values, (each.evaluate(ads) for each in self.values))

    def read(
        self,
        pages: Callable[[Sequence[str]], Iterable[Sequence[Ad]]],
        attributes: Sequence[str],
        rows_of: Callable[[AdTexts], pa.Table],
    ) -> pa.Table:
        """Makes rows from pages of ads with some `attributes`, and those that are evaluated.

        An attribute can be an expression of others, which a daemon does not send along. If they
        are not among those asked for, all is read again with them.
        """
        asked = {name.lower(): name for name in attributes}
        lacking = self._needed(AdTexts(0, {}))
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            asked = {name: name for name in lacking or ()} | asked
            wants_all = lacking is None or not rounds_left or len(asked) > _MOST_NAMES
            tables = []
            # With map, a page's ads are freed before the next page is read.
            for ads in map(texts_of, pages(() if wants_all else tuple(asked.values()))):
                lacking = self._needed(ads)
                if not wants_all and (lacking is None or lacking - asked.keys()):
                    break
                tables.append(self._applied(ads, rows_of(ads)))
            else:
                return pa.concat_tables(tables)
        raise AssertionError
