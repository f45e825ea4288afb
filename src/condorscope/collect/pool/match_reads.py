"""What matching needs: slot ads, and the negotiator's limits. Each function runs in a worker."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from condorscope.model.ads.ad import PlainAd, as_number, text
from condorscope.model.ads.texts import AdTexts, Attribute, Indices, as_indices, as_mask
from condorscope.model.daemons import AccountantRecord, read_account
from condorscope.model.errors import SourceError
from condorscope.model.slots import gpu_ids, machine_of
from condorscope.sources.classad.evaluated_ads import EvaluatedAds
from condorscope.sources.classad.expressions import evaluate
from condorscope.sources.classad.literals import written
from condorscope.sources.classad.matching import MatchableSlots
from condorscope.sources.classad.to_texts import texts_of, written_values
from condorscope.sources.htcondor.pool_access import AdKind, PoolAccess

# A dynamic slot matches nothing that its parent, once empty, would not.
_NOT_DYNAMIC = 'SlotType =!= "Dynamic" && DynamicSlot =!= true'
_KEY = ("Name", "MyAddress")
SIZES = ("Cpus", "Memory", "Disk", "GPUs")
_USUAL_ATTRIBUTES = (
    *(*_KEY, "Machine", "State", "Offline", "LastHeardFrom", "SlotType", "PartitionableSlot"),
    *("BackfillSlot", "Draining", "Requirements", "Start", "WithinResourceLimits"),
    *SIZES,
    *(f"TotalSlot{size}" for size in SIZES),
    *("MachineResources", "AssignedGPUs", "IS_GLIDEIN", "Arch", "OpSys", "OpSysAndVer"),
    *("OpSysMajorVer", "FileSystemDomain", "HasFileTransfer", "HasFileTransferPluginMethods"),
    *("HasDocker", "HasContainer", "HasDockerURL", "HasSingularity", "HasSIF", "HasJobDeferral"),
    *("Rank", "EnteredCurrentState"),
)
# What a claimed slot's ad has only for as long as that job runs in it.
_OF_THE_CLAIM = (
    *("MemoryUsage", "ResidentSetSize", "ProportionalSetSizeKb", "ImageSize", "DiskUsage"),
    *("CpusUsage", "ExecutableSize", "JobUniverse", "JobStart", "JobId", "GlobalJobId", "NiceUser"),
    *("RemoteUser", "RemoteOwner", "AccountingGroup", "ConcurrencyLimits", "TotalJobRunTime"),
)
# The lowest real priority, 0.5, times the default factor.
NEW_USER_PRIORITY = 500.0
ALL_GPUS = "AllGPUs"
_LIMIT_SETTING = r"(?i).+_LIMIT|CONCURRENCY_LIMIT_DEFAULT.*"
_POLICY_SETTING = (
    r"(?i)PREEMPTION_REQUIREMENTS|ALLOW_PSLOT_PREEMPTION|NEGOTIATOR_(CONSIDER_PREEMPTION"
    r"|INTERVAL|CYCLE_DELAY|STRICT_ENFORCE_QUOTA|(SLOT|JOB|SUBMITTER)_CONSTRAINT)"
)
_OTHER_SETTINGS = {"arc_gahp_command_limit", "detected_cpus_limit"}


@dataclass(frozen=True)
class SlotAds:
    """The attributes that matching needs, of the slots that meet `constraint`."""

    as_of: float | None
    ads: AdTexts
    # In lower case. One of these that is not in `ads` is in no slot's ad.
    asked: frozenset[str]
    constraint: str = _NOT_DYNAMIC


@dataclass(frozen=True)
class NegotiatorLimits:
    """A negotiator's concurrency limits, its policy, and its records of users."""

    as_of: float | None
    # By the setting's name, in lower case.
    settings: dict[str, float]
    # The settings on preemption, cycles and constraints, as written. Their names are in upper case.
    policy: dict[str, str] = field(default_factory=dict)
    # Those that differ from a new user's. The collector has one only after a cycle with its jobs.
    accounts: list[AccountantRecord] = field(default_factory=list)

    def value(self, name: str) -> object:
        """Evaluates a setting of the policy. None if it is not set, or depends on an ad."""
        try:
            return evaluate(self.policy.get(name, "undefined"), PlainAd({}))
        except ValueError:
            return None

    def cap(self, name: str) -> float | None:
        """A limit's cap, or None if it has only HTCondor's default, which is out of reach."""
        group = name.partition(".")[0] if "." in name else None
        keys = f"{name}_limit", f"concurrency_limit_default_{group}", "concurrency_limit_default"
        cap = next((self.settings[key] for key in keys if key in self.settings), None)
        return cap if cap is not None and cap < 2_000_000 else None

    @property
    def named(self) -> list[str]:
        return [key.removesuffix("_limit") for key in self.settings if key.endswith("_limit")]


def _numbers(settings: dict[str, str]) -> dict[str, float]:
    numbers = {}
    for name, setting in settings.items():
        try:
            value = as_number(evaluate(setting, PlainAd({})))
        except ValueError:
            continue
        if value is not None and name.lower() not in _OTHER_SETTINGS:
            numbers[name.lower()] = value
    return numbers


def defined_settings(settings: dict[str, str]) -> dict[str, str]:
    """Drops the settings that a daemon lists with no value, and puts the names in upper case."""
    return {name.upper(): it for name, it in settings.items() if it not in ("", "Not defined")}


def read_limits(access: PoolAccess, negotiator: str, pool: str) -> NegotiatorLimits:
    either = f"{_LIMIT_SETTING}|{_POLICY_SETTING.removeprefix('(?i)')}"
    settings = defined_settings(access.daemon_settings(negotiator, either, pool))
    policy = {name: it for name, it in settings.items() if re.fullmatch(_POLICY_SETTING, name)}
    caps = _numbers({name: it for name, it in settings.items() if name not in policy})
    accounts = []
    with suppress(SourceError):
        records = map(read_account, access.priorities(negotiator, pool))
        accounts = [r for r in records if r.ceiling is not None or r.priority != NEW_USER_PRIORITY]
    return NegotiatorLimits(access.as_of(), caps, policy, accounts)


def read_update_interval(access: PoolAccess, collector: str, pool: str) -> float | None:
    """Asks the collector for UPDATE_INTERVAL, which a pool's workers mostly share with it."""
    return _numbers(access.daemon_settings(collector, "UPDATE_INTERVAL", pool)).get(
        "update_interval"
    )


def _keys(ads: AdTexts) -> pa.Array:
    columns = EvaluatedAds(ads)
    return pc.binary_join_element_wise(*(columns.text(n).otherwise("").array for n in _KEY), " ")


def _with_more(ads: AdTexts, more: AdTexts) -> AdTexts:
    rows = as_indices(pc.index_in(_keys(more), _keys(ads)))

    def moved(attribute: Attribute) -> Attribute:
        new_rows: Indices = rows[attribute.rows]
        order = np.flatnonzero(new_rows >= 0)[np.argsort(new_rows[new_rows >= 0], kind="stable")]
        return replace(attribute, rows=new_rows[order], codes=attribute.codes[order])

    added = {n: a for n, a in more.rewritten(moved).attributes.items() if n not in _LOWER_KEY}
    return AdTexts(len(ads), {**ads.attributes, **added})


_LOWER_KEY = {name.lower() for name in _KEY}


def _gpus(access: PoolAccess, collector: str, among: str) -> AdTexts:
    """Writes out the ads of each slot's cards, whose attribute names differ on each machine."""
    found = []
    for ad in access.collector_ads(
        collector, AdKind.SLOT, (), f"{among} && AssignedGPUs isnt undefined"
    ):
        values = {name.lower(): value for name, value in written_values(ad).items()}

        def cards(names: Iterable[str], values: dict[str, str] = values) -> str:
            return "{ " + ",".join(values[n.lower()] for n in names if n.lower() in values) + " }"

        available = re.findall(r"GPUs_\w+", values.get("availablegpus", ""))
        own = ["GPUs_" + gpu_id.replace("-", "_") for gpu_id in gpu_ids(ad)]
        key = {name: values[name.lower()] for name in _KEY if name.lower() in values}
        found.append(key | {"AvailableGPUs": cards(available), ALL_GPUS: cards(own)})
    return AdTexts.from_dicts(found)


def read_slot_ads(
    access: PoolAccess, collector: str, wanted: Iterable[str], among: str = _NOT_DYNAMIC
) -> SlotAds:
    """Reads the attributes that most jobs ask about, and those in `wanted`."""
    empty = SlotAds(access.as_of(), AdTexts(0, {}), frozenset(), among)
    found = complete_slot_ads(access, collector, empty, [*_USUAL_ATTRIBUTES, *wanted])
    ads = found.ads
    if "assignedgpus" in ads.attributes:
        ads = _with_more(ads, _gpus(access, collector, among))
    return replace(found, ads=ads, asked=found.asked | {"availablegpus", ALL_GPUS.lower()})


def complete_slot_ads(
    access: PoolAccess, collector: str, known: SlotAds, wanted: Iterable[str]
) -> SlotAds:
    """Adds the wanted attributes to slot ads, and all that their expressions refer to."""
    ads, asked = known.ads, set(known.asked)
    missing = {name.lower(): name for name in wanted if name.lower() not in asked}
    missing.pop("availablegpus", None)
    while missing:
        # Most such names are typos or the job's own, and then no ad need be sent.
        has_any = " || ".join(f'unparse({name}) =!= ""' for name in missing.values())
        among = f"{known.constraint} && ({has_any})" if asked else known.constraint
        answer = access.collector_ads(collector, AdKind.SLOT, [*_KEY, *missing.values()], among)
        more = texts_of(list(answer))
        # The collector adds what an attribute refers to, but only where it does.
        kept = more.attributes.keys() & {*missing, *_LOWER_KEY}
        more = AdTexts(len(more), {name: more.attributes[name] for name in kept})
        ads = _with_more(ads, more) if asked else more
        asked |= missing.keys()
        slots = MatchableSlots(more)
        further = {r.name for n in missing for r in slots.references(n) if r.scope != "target"}
        further |= {
            f"{prefix}{name}" for name in custom_resources(more) for prefix in ("", "TotalSlot")
        }
        missing = {n.lower(): n for n in further if n.lower() not in {*asked, "availablegpus"}}
    return replace(known, ads=ads, asked=frozenset(asked))


def custom_resources(ads: AdTexts) -> set[str]:
    lists = ads.codes("MachineResources")[1].to_pylist()
    return {name for names in lists for name in re.findall(r"[A-Za-z]\w*", names)} - {"Swap"}


def at_full_size(ads: AdTexts) -> AdTexts:
    """Rewrites each slot's ad as it would be with no job on it."""
    columns = EvaluatedAds(ads)
    is_parent = as_mask(
        (columns.flag("PartitionableSlot") | columns.text("SlotType").equals("Partitionable")).array
    )
    # An empty slot has all that it will ever have, and its disk can be short of its total.
    cores, all_cores = (MatchableSlots(ads).numbers(name) for name in ("cpus", "totalslotcpus"))
    memory, all_memory = (MatchableSlots(ads).numbers(n) for n in ("memory", "totalslotmemory"))
    is_parent &= (cores != all_cores) | (memory != all_memory)
    changed = dict(ads.attributes)
    is_claimed = as_mask(columns.text("State").among(["Claimed", "Preempting"]).array)
    for name in changed.keys() & set(map(str.lower, _OF_THE_CLAIM)):
        kept = ~is_claimed[(old := changed[name]).rows]
        changed[name] = replace(old, rows=old.rows[kept], codes=old.codes[kept])
    pairs = [(name, f"TotalSlot{name}") for name in {*SIZES, *custom_resources(ads)}]
    for left, full in (*pairs, ("AvailableGPUs", ALL_GPUS)):
        (codes, values), (full_codes, full_values) = ads.codes(left), ads.codes(full)
        codes = np.where(is_parent & (full_codes >= 0), full_codes + np.int32(len(values)), codes)
        if len(rows := np.flatnonzero(codes >= 0).astype(np.int32)):
            both = pa.concat_arrays([values, full_values])
            changed[left.lower()] = Attribute(left, rows, codes[rows], both)
    return AdTexts(len(ads), changed)


def read_attribute_names(access: PoolAccess, collector: str, constraint: str) -> list[str]:
    ads = access.collector_ads(collector, AdKind.SLOT, (), constraint)
    return [attribute.name for attribute in texts_of(list(ads)).attributes.values()]


def read_machine_ads(access: PoolAccess, collector: str, wanted: Sequence[str]) -> dict[str, str]:
    """Reads some attributes of each machine from its first slot, in the long format."""
    ads = access.collector_ads(collector, AdKind.SLOT, ["Name", "Machine", *wanted], _NOT_DYNAMIC)
    first = {
        machine_of(ad): ad
        for ad in sorted(ads, key=lambda ad: text(ad, "Name") or "", reverse=True)
    }
    return {
        machine: "".join(
            f"{name} = {written(value)}\n"
            for name in wanted
            if isinstance(value := ad.get(name), str | int | float)
        )
        for machine, ad in first.items()
    }
