"""The pool as one square a core: which colour each block gets, and the legend."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.analysis.machines.core_blocks import JOB_STATES, core_block_table
from condorscope.analysis.pool.health import SourceStatus, lapsed_pools
from condorscope.analysis.pool.overview import narrow_to_pool
from condorscope.auth.viewer import Viewer
from condorscope.collect.freshness import clock
from condorscope.collect.snapshot import Snapshot
from condorscope.model.ads.columns import Column, when
from condorscope.model.ads.texts import as_indices, as_mask, encoded
from condorscope.model.tables import group_sums, rows_of
from condorscope.model.vocabulary import OTHERS, UNKNOWN_NAME
from condorscope.settings.sections.mosaic import MosaicSettings

ColourBy = Literal["efficiency", "owner", "project", "memory", "gpus"]
_NAMED_COLOURS = 9
SHADES = 4
LABELS = {
    "efficient": "Efficient",
    "inefficient": "Inefficient",
    "overuse": "Uses more cores than it has",
    "memory_low": "Under 25% of its memory",
    "memory_mid": "25% to 75%",
    "memory_high": "75% to 100%",
    "memory_over": "Over its memory",
    "gpu_job": "Job with GPUs",
    "cpu_job": "Job without",
    "gpu_free": "Free, beside free GPUs",
    "no_reading": "No reading yet",
    "suspended": "Suspended",
    "claimed_idle": "Claimed, no job",
    "free": "Free",
    "stranded": "Stranded",
    "draining": "Draining",
    "owner": "Owner",
    "powered_down": "Powered down",
    "maintenance": "Maintenance",
    "unwell": "Unwell",
    "missing": "Missing",
    # These four are of the past only.
    "ran": "Running a job",
    "unrecorded": "Allocated when sampled, no job on record",
    "unallocated": "No job known, and unallocated when sampled",
    "absent": "Not reporting",
    "unknown": "Unknown",
}
_NAME = "name:"


@dataclass(frozen=True)
class MosaicView:
    """How the mosaic is coloured, grouped, filtered and highlighted."""

    colour: ColourBy = "efficiency"
    group: Literal["none", "site", "pool"] = "none"
    pool: str | None = None
    # Only machines whose name, site, or a job's owner or project holds this text.
    filter: str | None = None
    # Dims every block that lacks this text in those fields, and has another legend key and job id.
    highlight: str | None = None


@dataclass(frozen=True)
class LegendEntry:
    """One colour of the mosaic, with the cores and blocks that have it."""

    key: str
    # The name of the entry's colour.
    tone: str
    label: str
    cores: float
    blocks: int
    # Listed machines with no core count. Each is drawn as one square, and adds no cores.
    unsized: int
    is_job: bool


@dataclass(frozen=True)
class MosaicMachines:
    """The mosaic's machines, as lists with one item for each machine."""

    names: list[str]
    groups: list[int]
    # The positions of the unwell machines, which may still run jobs.
    unwell: list[int]
    # Each machine's blocks end before this position.
    ends: list[int]


@dataclass(frozen=True)
class MosaicBlocks:
    """The mosaic's blocks of cores, as lists with one item for each block."""

    cores: list[int]
    # A position in the legend.
    entries: list[int]
    # From 0, young, to 3; 4 where age does not apply.
    shades: list[int]
    # A position in `slots`, which has each name less `@machine`; -1 for none.
    slot_codes: list[int]
    slots: list[str]
    # The positions of the highlighted blocks. Null if no highlight is asked for.
    lit: list[int] | None


@dataclass(frozen=True)
class Mosaic:
    """Every core of the pools, in blocks by machine, with the legend of their colours."""

    pools: list[str]
    missing: list[SourceStatus]
    warnings: list[str]
    efficient: float
    young_seconds: float
    legend: list[LegendEntry]
    groups: list[str]
    machines: MosaicMachines
    blocks: MosaicBlocks


def _contains_text(table: pa.Table, text: str) -> Column:
    found = Column(pa.repeat(False, len(table)))
    for name in ("machine", "site", "owner", "project"):
        found |= Column(table[name]).call("match_substring", pattern=text, ignore_case=True)
    return found.otherwise(False)


def _legend_keys(table: pa.Table, colour: ColourBy) -> Column:
    """Gives each block the key of its entry in the legend."""
    state = Column(table["state"])
    is_job = (
        state.among(JOB_STATES) & Column(table["wall_seconds"]).known()
        | Column(table["job_id"]).known()
    )
    if colour in ("owner", "project"):
        names = Column(table[colour]).otherwise(UNKNOWN_NAME)
        sums = group_sums(
            pa.table({"name": names.array, "cores": table["cores"]}).filter(is_job.array),
            ["name"],
            ["cores"],
        )
        top = sums.sort_by([("cores", "descending"), ("name", "ascending")])["name"][
            :_NAMED_COLOURS
        ]
        return when(
            is_job, when(names.among(top.to_pylist()), names, OTHERS).prefixed(_NAME), state
        )
    if colour == "memory":
        share = Column(table["resident_bytes"]) / Column(table["memory_bytes"])
        key = when(share.known(), "memory_low", "no_reading")
        for condition, word in (
            (share >= 0.25, "mid"),
            (share >= 0.75, "high"),
            (share > 1.0, "over"),
        ):
            key = when(condition, f"memory_{word}", key)
        return when(is_job, key, state)
    if colour == "gpus":
        has = Column(table["gpus"]) > 0
        return when(
            is_job,
            when(has, "gpu_job", "cpu_job"),
            when(has & state.equals("free"), "gpu_free", state),
        )
    return state


def _legend(table: pa.Table, keys: Column) -> list[LegendEntry]:
    counted = pa.table(
        {"key": keys.array, "cores": table["cores"], "unsized": table["cores"].is_null()}
    )
    rows = {
        row["key"]: row for row in rows_of(group_sums(counted, ["key"], ["cores", "unsized"], True))
    }
    # By name, so that a colour does not move when two owners change places.
    named = sorted(
        (key for key in rows if key.startswith(_NAME)), key=lambda k: (k == _NAME + OTHERS, k)
    )
    tones = {
        key: "name_other" if key == _NAME + OTHERS else f"name_{n}" for n, key in enumerate(named)
    }
    return [
        LegendEntry(
            key=key,
            tone=tones.get(key, key),
            label=LABELS.get(key) or key.removeprefix(_NAME),
            cores=rows[key]["cores"],
            blocks=rows[key]["count"],
            unsized=rows[key]["unsized"],
            is_job=key in (*JOB_STATES, "ran")
            or key.startswith((_NAME, "memory_"))
            or key.endswith("_job"),
        )
        for key in (*named, *LABELS)
        if key in rows
    ]


def _shades(table: pa.Table, keys: Column, settings: MosaicSettings) -> list[int]:
    ages = np.asarray(table["wall_seconds"].fill_null(0.0))
    steps = np.searchsorted(settings.young * np.array([1, 4, 16]), ages, side="right")
    ages_apply = as_mask(keys.among(["efficient", "inefficient"]).array)
    shades: list[int] = np.where(ages_apply, steps, SHADES).tolist()
    return shades


def mosaic(
    everything: Snapshot, settings: MosaicSettings, viewer: Viewer, view: MosaicView
) -> Mosaic:
    """Lays out and colours the present blocks of cores as the view asks."""
    snapshot, now = narrow_to_pool(everything, view.pool), clock()
    pools = [pool.name for pool in everything.pools]
    return replace(
        laid_out(core_block_table(snapshot, now, settings), settings, view, pools),
        missing=lapsed_pools(snapshot, now, viewer),
        warnings=list(snapshot.expected.problems),
    )


def laid_out(
    table: pa.Table, settings: MosaicSettings, view: MosaicView, pools: list[str]
) -> Mosaic:
    """Makes a mosaic of rows of `CoreBlock`, in which each machine's follow each other."""
    if text := (view.filter or "").strip():
        machines = pc.unique(table["machine"].filter(_contains_text(table, text).array))
        table = table.filter(pc.is_in(table["machine"], machines))
    keys = _legend_keys(table, view.colour)
    legend = _legend(table, keys)
    lit = None
    if text := (view.highlight or "").strip():
        exact = keys.equals(text) | Column(table["job_id"]).equals(text)
        chosen = exact if text in LABELS else exact | _contains_text(table, text)
        lit = np.flatnonzero(as_mask(chosen.array)).tolist()

    codes, names = encoded(table["machine"])
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    labels = table["pool"] if view.group == "pool" else pc.coalesce(table["site"], table["pool"])
    labels = labels.take(firsts).to_pylist() if view.group != "none" else [""] * len(firsts)
    groups = {label: number for number, label in enumerate(sorted(set(labels)))}
    is_unwell = as_mask(pc.equal(table["presence"], "unwell"))
    slot_codes, slots = encoded(pc.replace_substring_regex(table["slot"], "@[^@]*$", ""))
    return Mosaic(
        pools=pools,
        missing=[],
        warnings=[],
        efficient=settings.efficient,
        young_seconds=settings.young,
        legend=legend,
        groups=list(groups),
        machines=MosaicMachines(
            names.to_pylist(),
            [groups[label] for label in labels],
            np.unique(codes[is_unwell]).tolist(),
            [*firsts[1:].tolist(), len(table)] if len(table) else [],
        ),
        blocks=MosaicBlocks(
            cores=np.ceil(np.asarray(table["cores"].fill_null(1.0))).astype(np.int64).tolist(),
            entries=as_indices(
                pc.index_in(keys.array, pa.array([e.key for e in legend], "string"))
            ).tolist(),
            shades=_shades(table, keys, settings),
            slot_codes=slot_codes.tolist(),
            slots=slots.to_pylist(),
            lit=lit,
        ),
    )
