"""Reads what expressions give in the ads of slots. It runs in a worker."""

from collections.abc import Sequence

import pyarrow as pa

from condorscope.collect.local_evaluation import LocalEvaluation
from condorscope.model.ads.ad import Ad, PlainAd
from condorscope.model.ads.texts import AdTexts
from condorscope.model.slots import machine_of
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.sources.htcondor.pool_access import AdKind, PoolAccess


def _slots(ads: AdTexts) -> pa.Table:
    columns = EvaluatedAds(ads)
    names = zip(
        *(columns.text(name).array.to_pylist() for name in ("Name", "Machine")), strict=True
    )
    machines = [machine_of(PlainAd({"Name": name, "Machine": machine})) for name, machine in names]
    is_dynamic = columns.flag("DynamicSlot").otherwise(False).array
    return pa.table({"machine": pa.array(machines, pa.string()), "is_dynamic": is_dynamic})


def read_slot_values(
    access: PoolAccess, collector: str, constraint: str, local: LocalEvaluation
) -> pa.Table:
    def pages(attributes: Sequence[str]) -> list[list[Ad]]:
        return [list(access.collector_ads(collector, AdKind.SLOT, attributes, constraint))]

    return local.read(pages, ("Name", "Machine", "DynamicSlot"), _slots)
