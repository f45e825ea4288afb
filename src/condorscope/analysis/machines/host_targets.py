"""Matches each scrape target to the machine of the pools that it runs on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from condorscope.collect.freshness import derived
from condorscope.collect.snapshot import Snapshot
from condorscope.model.address import parse_address
from condorscope.model.hosts import ScrapeTarget
from condorscope.model.tables import rows_of


@dataclass(frozen=True)
class TargetsByMachine:
    """The scrape targets of each machine, and those that match no machine."""

    by_machine: dict[str, list[ScrapeTarget]]
    unmatched: list[ScrapeTarget]


def _unique(pairs: Iterable[tuple[str | None, str]]) -> dict[str | None, str]:
    """Maps each key to its machine, leaving out keys that several machines share."""
    found: dict[str | None, set[str]] = {}
    for key, machine in pairs:
        found.setdefault(key, set()).add(machine)
    return {key: min(machines) for key, machines in found.items() if key and len(machines) == 1}


def match_targets(
    targets: list[ScrapeTarget],
    slots: list[dict[str, str]],
    known: set[str],
    named: Mapping[str, str],
) -> TargetsByMachine:
    """Matches targets to the machines of these slots, and to the `known` ones."""
    named = {target.lower(): machine.lower() for target, machine in named.items()}
    # A glidein's short name and private address mean nothing outside its own site.
    local_slots = [slot for slot in slots if not slot["glidein"]]
    by_ip = _unique((slot["ip"], slot["machine"]) for slot in local_slots)
    local = known | {slot["machine"] for slot in local_slots}
    by_short_name = _unique((name.partition(".")[0], name) for name in local)
    known = known | {slot["machine"] for slot in slots}

    def by_name(name: str) -> str | None:
        short = name.partition(".")[0]
        return (
            name if name in known else by_short_name.get(name) or (short in local and short) or None
        )

    matched = TargetsByMachine({}, [])
    for target in targets:
        address = parse_address(target.address)
        host, ip = (address.host.lower(), address.ip) if address else (target.address.lower(), None)
        if chosen := named.get(target.address.lower()) or named.get(host):
            machine = by_name(chosen)
        else:
            names = [*target.names, *([] if ip else [host])]
            machine = next(filter(None, map(by_name, names)), None) or by_ip.get(ip)
        (matched.by_machine.setdefault(machine, []) if machine else matched.unmatched).append(
            target
        )
    return matched


def matched_targets(snapshot: Snapshot, now: float, named: Mapping[str, str]) -> TargetsByMachine:
    """Matches targets to machines by the admin's `named` pairs, else by name, else by IP."""
    hosts = snapshot.hosts.fresh(now) if snapshot.hosts else None
    if hosts is None:
        return TargetsByMachine({}, [])
    # A machine's name and address outlast its collector's answers.
    pools = [pool.ads.last for pool in snapshot.all_pools if pool.ads.last]

    def match() -> TargetsByMachine:
        tables = (pool.value.slots for pool in pools if pool.value.slots is not None)
        distinct = (t.group_by(["machine", "ip", "glidein"]).aggregate([]) for t in tables)
        return match_targets(
            hosts.value.targets,
            [row for table in distinct for row in rows_of(table)],
            set(snapshot.expected.machines),
            named,
        )

    return derived([hosts, *pools], ("targets", len(snapshot.expected.machines)), match)
