"""Use and demand of users and groups, also while a daemon is down."""

import time
from dataclasses import dataclass, field, replace

from condorscope.analysis.pool.fair_share import fair_share
from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.freshness import Source, clock
from condorscope.collect.trend_samples import sample_pools
from condorscope.model.ads.ad import PlainAd
from condorscope.model.causes import Cause, Failure
from condorscope.sources.htcondor.pool_access import AdKind
from tests.support.ads import NOW, ScriptedPool, snapshot_of


def account(name, use, age=0, **more):
    usual = {"Name": name, "LastHeardFrom": NOW - age, "IsAccountingGroup": "@" not in name}
    return usual | {"WeightedResourcesUsed": use, "Priority": 500.0} | more


def submitter(name, schedd, idle):
    return {"Name": name, "ScheddName": schedd, "LastHeardFrom": NOW, "WeightedIdleJobs": idle}


ADS = {
    AdKind.NEGOTIATOR: [{"Name": "cm", "LastHeardFrom": NOW}],
    AdKind.SUBMITTER: [submitter("lab.a.ann@x", "ap1", 5), submitter("lab.b.bo@x", "ap2", 7)],
    AdKind.ACCOUNT: [
        account("<none>", 0),
        # The accountant charges a job to its innermost group alone.
        account("lab", 1, EffectiveQuota=2, SubtreeQuota=20),
        *(account(name, 3) for name in ("lab.a", "lab.a.ann@x")),
        *(account(name, 4) for name in ("lab.b", "lab.b.bo@x")),
        account("gone@x", 9, age=120),
    ],
}


@dataclass
class PoolWithDaemons(ScriptedPool):
    daemons: dict = field(default_factory=dict)

    def collector_ads(self, collector, kind, attributes, constraint="true"):
        return list(map(PlainAd, self.daemons.get(kind, [])))


def snapshot(ads=ADS, down=None):
    whole = snapshot_of(lab=PoolWithDaemons(queues={"ap1": [], "ap2": []}, daemons=ads))
    failed = Source(failure=Failure(Cause.REFUSED))
    schedds = (replace(s, counts=failed) if s.name == down else s for s in whole.schedds)
    return replace(whole, schedds=tuple(schedds))


def shares_of(store, state, name=None):
    result = fair_share(state, store.trends, LOCAL_USER, None, name, None, None)
    return result, {share.name: share for share in result.shares}


def test_a_parent_group_has_the_use_and_demand_of_its_subgroups(embedded):
    result, shares = shares_of(embedded, snapshot())
    assert (shares["lab"].quota, shares["lab"].use, shares["lab"].idle_demand) == (20, 8, 12)
    assert (shares["lab.a"].use, shares["lab.a"].idle_demand) == (3, 5)
    assert (shares["gone@x"].use, result.missing) == (0, [])


def test_with_a_schedd_down_demand_is_a_part_and_old_use_is_unknown(embedded):
    result, shares = shares_of(embedded, snapshot(down="ap2"))
    assert [source.name for source in result.missing] == ["ap2"]
    assert (shares["lab"].idle_demand, shares["lab"].known_idle_demand) == (None, 5)
    assert (shares["gone@x"].use, shares["lab.a.ann@x"].use) == (None, 3)


def test_with_no_negotiator_use_is_unknown(embedded):
    result, shares = shares_of(embedded, snapshot(ADS | {AdKind.NEGOTIATOR: []}))
    assert result.no_negotiator
    assert {share.use for share in shares.values()} == {None}


def test_the_charts_mark_demand_as_a_part_while_a_schedd_was_down(embedded):
    state = snapshot(down="ap2")
    start = int(time.time()) // 60 * 60 - 120
    embedded.trends.add_samples(start, 60, 60, sample_pools(state, clock()))
    charts = shares_of(embedded, state, "lab.a.ann@x")[0].charts
    demand = next(line for line in charts["use"].series if line.name == "idle_demand")
    assert (set(demand.values), set(demand.at_least)) == ({None}, {None, 5})
    assert set(charts["priority"].series[0].values) == {None, 500}
