"""The rules, run on snapshots in memory."""

import time
from dataclasses import replace

from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.freshness import Source, clock
from condorscope.collect.snapshot import StoreState
from condorscope.model.ads.ad import PlainAd
from condorscope.model.causes import Cause, Failure
from condorscope.model.history import Ledger
from condorscope.problems.attention import attention
from condorscope.problems.catalog import configured_rules
from condorscope.problems.checking import RuleChecker
from condorscope.problems.log import ProblemLog
from condorscope.problems.rule import RuleInputs
from condorscope.problems.watch import ProblemWatch
from condorscope.settings.schema import Settings
from condorscope.sources.htcondor.pool_access import AdKind
from condorscope.store.folder import DiskSpace
from tests.support.ads import NOW, ScriptedPool, snapshot_of


def rule_inputs(snapshot, viewer=LOCAL_USER, settings=None, **more):
    return RuleInputs(snapshot, clock(), time.time(), viewer, settings or Settings(), **more)


def attention_of(snapshot, viewer=LOCAL_USER, **more):
    """What the rules that are not costly find."""
    inputs = rule_inputs(snapshot, viewer, **more)
    return attention(RuleChecker(configured_rules(Settings()), None, 15).outcomes(inputs), inputs)


class DaemonPool(ScriptedPool):
    """A scripted pool with a negotiator and schedds that have just reported, at `time.time()`."""

    duty_cycle, cycle_age = 0.1, 10

    def collector_ads(self, collector, kind, attributes, constraint="true"):
        heard = {"LastHeardFrom": time.time()}
        if kind is AdKind.NEGOTIATOR:
            ended = time.time() - self.cycle_age
            return [PlainAd({"Name": "cm", "LastNegotiationCycleEnd0": ended, **heard})]
        if kind is AdKind.COLLECTOR:
            return [PlainAd({"Name": "cm", **heard})]
        if kind is AdKind.SCHEDD:
            busy = {"RecentDaemonCoreDutyCycle": self.duty_cycle, **heard}
            return [PlainAd({"Name": name, **busy}) for name in self.queues]
        return [PlainAd(ad | heard) for ad in self.slots] if kind is AdKind.SLOT else []

    def as_of(self, schedd=None):
        return time.time()


DOWN = Source(failure=Failure(Cause.REFUSED))


def live_snapshot(down=(), **pools):
    """Each pool's collector is `cm`. `down` names the pools and schedds that do not answer."""

    def fresh(source):
        return source.answered(replace(source.last, as_of=time.time()), 0)

    snapshot = snapshot_of(**pools)
    states = (
        replace(pool, ads=ads, collectors={"cm": ads})
        for pool in snapshot.pools
        for ads in [DOWN if pool.name in down else fresh(pool.ads)]
    )
    schedds = (replace(s, counts=DOWN) if s.name in down else s for s in snapshot.schedds)
    store = StoreState(Ledger(), None, DiskSpace(10**12, 10**12))
    return replace(snapshot, pools=tuple(states), schedds=tuple(schedds), store=store)


class SimulatedServer:
    """Keeps a store's problem log as a server does, from snapshots that the test gives it."""

    def __init__(self, store, identity="one", **settings):
        self.settings, self.store, self.inputs = Settings(**settings), store, None
        self.checker = RuleChecker(configured_rules(self.settings), lambda: self.inputs, 15)
        self.log = ProblemLog(store.problems, identity)
        self._watch = ProblemWatch(self.checker, self.log, self.settings)

    def see(self, snapshot, **more):
        """Takes one round, and returns the open problems by their rule and subject."""
        known = {"black_holes": [], "incidents": [], "unmatched": set()}
        self.inputs = rule_inputs(snapshot, settings=self.settings, **known | more)
        self._watch.step()
        found = (p for p in self.log.current() if p.until is None)
        return {(p.rule.removeprefix("HTCondor"), p.subject): p for p in found}


class Calendar:
    """Stands in for `time.time`."""

    def __init__(self, monkeypatch):
        self.now = NOW
        monkeypatch.setattr(time, "time", lambda: self.now)
