"""What expressions give on each machine, from the ads of its slots."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from condorscope.collect.freshness import clock
from condorscope.collect.local_evaluation import LocalEvaluation
from condorscope.collect.on_demand import OnDemand
from condorscope.collect.snapshot import Snapshot
from condorscope.model.ads.texts import as_mask
from condorscope.model.ads.values import COMPOSITE, UNDEFINED, Value, Values, values_in, with_values
from condorscope.model.errors import SourceError, Unavailable
from condorscope.model.units.formatting import ad_value
from condorscope.sources.classad.constraints import Expression

_MOST_LISTED = 8


def _slots(
    daemons: OnDemand,
    snapshot: Snapshot,
    constraint: Expression | None,
    values: Sequence[Expression],
) -> pa.Table:
    asked, local = (
        constraint.for_daemons if constraint else "true",
        LocalEvaluation.of(constraint, values),
    )
    tables = [pa.schema({"machine": pa.string(), "is_dynamic": pa.bool_()}).empty_table()]
    for pool in snapshot.pools:
        if pool.fresh_slots(clock()):
            try:
                tables.append(daemons.machine_values(pool, asked, local))
            except SourceError as error:
                raise Unavailable(
                    f"The collector of {pool.name} gave no answer ({error})."
                ) from None
    return pa.concat_tables(tables, promote_options="default")


def _by_machine(machines: Sequence[str], slots: pa.Table, values: Values) -> Values:
    """A machine's own slots speak for it, or else its dynamic ones. Several values make a list."""
    positions, distinct = values.distinct()
    plain = distinct.to_json()
    own: dict[tuple[str, bool], dict[int, None]] = {}
    for machine, is_dynamic, place in zip(
        slots["machine"].to_pylist(),
        as_mask(slots["is_dynamic"].combine_chunks()).tolist(),
        positions.tolist(),
        strict=True,
    ):
        if plain[place] is not None:
            own.setdefault((machine, is_dynamic), {})[place] = None
    texts = distinct.texts.take(distinct.codes.copy()).to_pylist()

    def of(machine: str) -> Value:
        places = list(own.get((machine, False)) or own.get((machine, True), {}))
        if len(places) == 1:
            return (
                int(distinct.kinds[places[0]]),
                float(distinct.numbers[places[0]]),
                texts[places[0]],
            )
        listed = sorted(ad_value(plain[place]) for place in places)
        shown = ", ".join([*listed[:_MOST_LISTED], *["..."] * (len(listed) > _MOST_LISTED)])
        return (COMPOSITE, 0.0, f"{{ {shown} }}") if places else (UNDEFINED, 0.0, "")

    return Values.listed(list(map(of, machines)))


def machines_with_values(
    machines: pa.Table,
    daemons: OnDemand,
    snapshot: Snapshot,
    constraint: Expression | None,
    expressions: Sequence[Expression],
) -> pa.Table:
    """Keeps the machines of which some slot meets a constraint, with the values in those slots."""
    if not (constraint or expressions):
        return machines
    slots = _slots(daemons, snapshot, constraint, expressions)
    if constraint:
        machines = machines.filter(pc.is_in(machines["machine"], slots["machine"].combine_chunks()))
    names = machines["machine"].to_pylist()
    return with_values(
        machines, expressions, (_by_machine(names, slots, v) for v in values_in(slots, expressions))
    )
