"""Compiles what it can of a ClassAd constraint into OpenSearch queries.

A query speaks only for the jobs in which no part of a clause is an error. The others, and all jobs
for a clause that cannot be compiled, are left for their ads to decide.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from condorscope.model.ads.syntax import Form, Tree
from condorscope.model.ads.texts import AdTexts, Mask
from condorscope.model.ads.values import (
    BOOLEAN,
    INTEGER,
    REAL,
    STRING,
    UNDEFINED,
    AdExpression,
    Values,
)
from condorscope.opensearch_client.documents import Json
from condorscope.store.opensearch.attributes import (
    KINDS,
    as_written,
    can_be_indexed,
    field_of,
    has_indexed,
)
from condorscope.store.opensearch.filters import (
    all_of,
    any_of,
    bounded,
    equal,
    known,
    none_of,
    one_of,
)

NOTHING: Json = {"match_none": {}}
# OpenSearch allows 1,024 clauses in all, and a comparison takes up to about thirty.
_MOST_LEAVES, _DEEPEST, _MOST_VALUES = 24, 4, 10_000
_BOUNDS = {"<": ["lt"], "<=": ["lte"], ">": ["gt"], ">=": ["gte"], "==": ["gte", "lte"]}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
# These see how an attribute is written, of which its field says nothing.
_OF_TEXTS = {"unparse", "unresolved", "evalineachcontext", "countmatches", "debug"}
_COMPARE_FIELDS = """
double of(Map doc, List fields) {
  for (f in fields) { if (doc.containsKey(f) && doc[f].size() > 0) { return doc[f].value } }
  return Double.NaN
}
return of(doc, params.a) SIGN of(doc, params.b)"""
_ONE_AD = AdTexts(1, {})
# Asks for aggregations over the selected jobs.
Aggregate = Callable[[Json], Json]


def is_decided_by_fields(tree: Tree) -> bool:
    """Whether the indexed values of its attributes are all that an expression needs."""
    is_plain = Form.WHOLE_AD not in tree.forms and tree.functions.isdisjoint(_OF_TEXTS)
    # Each takes four fields, and a search may ask for a hundred.
    return is_plain and can_be_indexed(tree.attributes) and len(tree.attributes) <= 16


class _Truth(NamedTuple):
    """Among the `sound` jobs, those in which a clause is true, and false. Else it is undefined."""

    true: Json
    false: Json
    sound: Json


def _has(name: str, *kinds: int) -> Json:
    return any_of(*(known(field_of(name, kind)) for kind in kinds))


def _of_numbers(true: Json, *names: str) -> _Truth:
    are_numbers = all_of(*(_has(name, INTEGER, REAL) for name in names))
    sound = none_of(*(known(field_of(name, kind)) for name in names for kind in (BOOLEAN, STRING)))
    return _Truth(true, all_of(are_numbers, none_of(true)), sound)


def _negated(truth: _Truth) -> _Truth:
    return _Truth(truth.false, truth.true, truth.sound)


class _Compiler:
    def __init__(self, constraint: AdExpression, aggregate: Aggregate) -> None:
        self._constraint, self._aggregate, self._leaves = constraint, aggregate, 0

    def _evaluate(self, node: Tree, ads: AdTexts = _ONE_AD) -> Values:
        return self._constraint.part(node).evaluate(ads)

    def truth(self, node: Tree, depth: int = 0) -> _Truth | None:
        is_logic = node.signs[:1] in (("&&",), ("||",)) or (node.form, node.label) == (
            Form.UNARY,
            "!",
        )
        # A long list of names for one attribute is best taken as a whole.
        is_long_list = len(node.attributes) == 1 and len(node.operands) > 3
        if not is_logic or is_long_list or depth > _DEEPEST:
            self._leaves += 1
            if self._leaves > _MOST_LEAVES:
                return None
            return self._comparison(node) or self._by_each_value(node)
        parts = []
        for operand in node.operands:
            if (part := self.truth(operand, depth + 1)) is None:
                return None
            parts.append(part)
        if node.form is Form.UNARY:
            return _negated(parts[0])
        trues, falses, sounds = zip(*parts, strict=True)
        if node.signs[0] == "&&":
            return _Truth(all_of(*trues), any_of(*falses), all_of(*sounds))
        return _Truth(any_of(*trues), all_of(*falses), all_of(*sounds))

    def _comparison(self, node: Tree) -> _Truth | None:
        if len(node.signs) != 1 or (sign := node.signs[0]) not in (*_MIRRORED, "=?="):
            return None
        left, right = node.operands
        if left.form is not Form.ATTRIBUTE:
            left, right, sign = right, left, _MIRRORED.get(sign, sign)
        if left.form is not Form.ATTRIBUTE:
            return None
        found = self._compared(left.label, "==" if sign == "!=" else sign, right)
        return _negated(found) if found and sign == "!=" else found

    def _compared(self, name: str, sign: str, other: Tree) -> _Truth | None:
        if other.form is Form.ATTRIBUTE and sign in _BOUNDS:
            a, b = (
                [field_of(own, kind) for kind in (INTEGER, REAL)] for own in (name, other.label)
            )
            script = {"source": _COMPARE_FIELDS.replace("SIGN", sign), "params": {"a": a, "b": b}}
            return _of_numbers({"script": {"script": script}}, name, other.label)
        if not other.is_constant:
            return None
        found = self._evaluate(other)
        kind, (value,), texts = found.kinds[0], found.to_json(), field_of(name, STRING)
        if (
            kind in (INTEGER, REAL)
            and sign in _BOUNDS
            and abs(number := found.numbers[0] + 0.0) < 1e18
        ):
            # OpenSearch's own rounding of a bound for integers is wrong between -1 and 1.
            whole = {"lt": np.ceil, "gte": np.ceil, "gt": np.floor, "lte": np.floor}
            integers = {bound: int(whole[bound](number)) for bound in _BOUNDS[sign]}
            reals = dict.fromkeys(_BOUNDS[sign], float(number))
            ranges = (
                bounded(field_of(name, INTEGER), **integers),
                bounded(field_of(name, REAL), **reals),
            )
            return _of_numbers(any_of(*ranges), name)
        if kind == STRING and sign == "=?=":
            return _Truth(same := equal(texts, value), none_of(same), all_of())
        if kind == STRING and sign == "==" and str(value).isascii() and value:
            alike = equal(texts, {"value": value, "case_insensitive": True})
            sound = none_of(_has(name, BOOLEAN, INTEGER, REAL))
            return _Truth(alike, all_of(known(texts), none_of(alike)), sound)
        return None

    def _by_each_value(self, node: Tree) -> _Truth | None:
        """Has HTCondor's library decide a clause on one attribute, for each value that it has."""
        if len(node.attributes) > 1 or "random" in node.functions:
            return None
        name = next(iter(node.attributes), "none")
        fields = {kind: field_of(name, kind) for kind in KINDS}
        found = self._aggregate(
            {str(k): {"terms": {"field": f, "size": _MOST_VALUES}} for k, f in fields.items()}
        )
        if any(
            own["sum_other_doc_count"] or len(own["buckets"]) == _MOST_VALUES
            for own in found.values()
        ):
            return None
        cases = [
            (kind, {BOOLEAN: bool, INTEGER: int, REAL: float, STRING: str}[kind](bucket["key"]))
            for kind in KINDS
            for bucket in found[str(kind)]["buckets"]
        ]
        values = self._evaluate(
            node, AdTexts.from_dicts([*({name: as_written(v)} for _, v in cases), {}])
        )

        def where(holds: Mask) -> Json:
            chosen = [case for case, is_chosen in zip(cases, holds, strict=False) if is_chosen]
            kinds = {kind for kind, _ in chosen}
            listed = [one_of(fields[kind], (v for k, v in chosen if k == kind)) for kind in kinds]
            return any_of(NOTHING, *listed, *[none_of(_has(name, *KINDS))] * int(holds[-1]))

        is_boolean = values.kinds <= REAL
        is_odd = ~is_boolean & (values.kinds != UNDEFINED)
        return _Truth(
            where(values.is_true), where(is_boolean & ~values.is_true), none_of(where(is_odd))
        )


def compile_constraint(constraint: AdExpression, aggregate: Aggregate) -> tuple[Json, Json]:
    """Returns queries for the jobs that surely match, and for those that are left undecided."""
    compiler = _Compiler(constraint, aggregate)
    trues, sounds, possible = [], [], []
    for clause in constraint.tree.joined_by("&&"):
        if is_decided_by_fields(clause) and (truth := compiler.truth(clause)):
            sound = all_of(has_indexed(clause.attributes), truth.sound)
            trues.append(truth.true)
            sounds.append(sound)
            possible.append(any_of(truth.true, none_of(sound)))
        else:
            sounds.append(NOTHING)
    return all_of(*trues, *sounds), all_of(*possible, none_of(all_of(*sounds)))
