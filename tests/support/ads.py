"""Small ads, and snapshots of a pool that holds them."""

import json
from dataclasses import dataclass, field

from condorscope.collect.freshness import Reading, Source, clock
from condorscope.collect.gauges import Gauge
from condorscope.collect.intake import AdIntake
from condorscope.collect.pool.reads import read_pool
from condorscope.collect.schedd.reads import read_counts, read_detail
from condorscope.collect.snapshot import Mode, PoolState, ScheddState, Snapshot
from condorscope.model.ads.ad import PlainAd
from condorscope.outputs.metrics.exposition import Exposition
from condorscope.settings.schema import Settings
from condorscope.sources.classad.expressions import satisfies
from condorscope.sources.files.long_format import parse_long
from condorscope.sources.htcondor.pool_access import AdKind, ScheddAddress
from tests.support.scrape import Scrape

NOW = 1_790_000_000
GOOD_FOR = 40


def _without_none(ad):
    return {name: value for name, value in ad.items() if value is not None}


def slot(name="slot1", machine="node1.example", ip="10.0.0.1", **attributes):
    usual = {
        "MyType": "Machine",
        "Name": f"{name}@{machine}",
        "Machine": machine,
        "StartdIpAddr": f"<{ip}:9618?sock=startd>",
        "LastHeardFrom": NOW,
        "Arch": "X86_64",
        "OpSys": "LINUX",
        "State": "Unclaimed",
        "Activity": "Idle",
        "SlotType": "Static",
        "Cpus": 1,
        "Memory": 1024,
        "Disk": 1000,
    }
    return _without_none(usual | attributes)


def parent(cores=8, memory=8192, **attributes):
    sizes = {"TotalSlotCpus": cores, "TotalSlotMemory": memory, "TotalSlotDisk": 1000}
    left = {"Cpus": cores, "Memory": memory}
    return slot(**{"SlotType": "Partitionable", "SlotID": 1} | sizes | left | attributes)


def child(number=1, **attributes):
    claimed = {"SlotType": "Dynamic", "SlotID": 1, "State": "Claimed", "Activity": "Busy"}
    return slot(f"slot1_{number}", **claimed | attributes)


def job(cluster=1, proc=0, schedd="ap", **attributes):
    usual = {
        "MyType": "Job",
        "GlobalJobId": f"{schedd}#{cluster}.{proc}#{NOW - 1000}",
        "ClusterId": cluster,
        "ProcId": proc,
        "Owner": "alice",
        "JobStatus": 1,
        "JobUniverse": 5,
        "QDate": NOW - 1000,
        "RequestCpus": 1,
        "RequestMemory": 1024,
        "RequestDisk": 1000,
    }
    return _without_none(usual | attributes)


def finished(cluster=1, proc=0, **attributes):
    ran = {
        "JobStatus": 4,
        "CompletionDate": NOW,
        "EnteredCurrentStatus": NOW,
        "JobStartDate": NOW - 600,
        "JobCurrentStartDate": NOW - 600,
        "NumJobStarts": 1,
        "RemoteWallClockTime": 600.0,
        "CommittedTime": 600,
        "RemoteUserCpu": 280.0,
        "RemoteSysCpu": 20.0,
        "ExitBySignal": False,
        "ExitCode": 0,
        "LastRemoteHost": "slot1_1@node1.example",
    }
    return job(cluster, proc, **ran | attributes)


class Expr(str):
    """Written without quotes."""


def as_long(ads, banner=""):
    def written(value):
        if isinstance(value, str):
            return value if isinstance(value, Expr) else '"' + value.replace('"', '\\"') + '"'
        return json.dumps(value)

    return "".join(
        "".join(f"{name} = {written(value)}\n" for name, value in ad.items()) + banner + "\n"
        for ad in ads
    )


@dataclass
class ScriptedPool:
    slots: list = field(default_factory=list)
    queues: dict = field(default_factory=dict)
    factories: list = field(default_factory=list)

    def collector_ads(self, collector, kind, attributes, constraint="true"):
        ads = map(PlainAd, self.slots if kind is AdKind.SLOT else [])
        return [ad for ad in ads if satisfies(ad, constraint)]

    def job_groups(self, schedd):
        return [(PlainAd(ad), 1) for ad in self.queues[schedd.name]]

    def factory_ads(self, schedd):
        return list(map(PlainAd, self.factories))

    def job_pages(self, schedd, attributes, constraint="true", expected_jobs=0):
        yield [ad for ad, _ in self.job_groups(schedd) if satisfies(ad, constraint)]

    def as_of(self, schedd=None):
        return NOW


def answered(value):
    return Source().answered(Reading(value, NOW, GOOD_FOR), 0.01)


def snapshot_of(settings=None, **pools):
    def gauges(ads):
        declared = settings.gauges if settings else ()
        return [Gauge(g.name, g.constraint, g.sum, g.by) for g in declared if g.ads == ads]

    pool_states, schedds = [], []
    for name, pool in pools.items():
        ads = answered(read_pool(pool, "cm", gauges("slots")))
        pool_states.append(PoolState(name, ads, {}, schedds_known=True))
        for schedd in pool.queues:
            address = ScheddAddress(schedd, "<127.0.0.1:1>")
            counts = answered(read_counts(pool, address))
            detail = answered(read_detail(pool, address, 0, gauges("jobs")))
            schedds.append(ScheddState(schedd, (name,), address, counts, detail))
    return Snapshot(Mode.LIVE, tuple(pool_states), tuple(schedds))


def scrape_of(snapshot, settings=None, later=0):
    return Scrape(Exposition(settings or Settings()).render(snapshot, clock() + later).decode())


def scrape_slots(*slots):
    return scrape_of(snapshot_of(lab=ScriptedPool(list(slots))))


def scrape_jobs(*jobs, **more):
    return scrape_of(snapshot_of(lab=ScriptedPool(queues={"ap": list(jobs)}, **more)))


def as_history(ads):
    banner = "*** Offset = 0 ClusterId = {ClusterId} ProcId = {ProcId}"
    return "".join(as_long([ad], banner.format(**ad)) for ad in ads)


def texts(*ads):
    block, problems = parse_long(as_long(ads).encode())
    assert problems == []
    return block.ads


def batch(*ads):
    return AdIntake().jobs(texts(*ads)).batch


def row(ad):
    return AdIntake().rows(texts(ad)).to_pylist()[0]
