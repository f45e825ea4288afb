"""The rules that have no twin, and the settings of all."""

from dataclasses import replace
from types import SimpleNamespace

import pyarrow as pa
import pytest

from condorscope.analysis.failures.incidents import Incident
from condorscope.auth.viewer import STRANGER, member
from condorscope.model.errors import SourceError, UsageError
from condorscope.model.rows import with_column
from condorscope.model.units.times import moment
from condorscope.problems.attention import attention
from condorscope.problems.catalog import configured_rules
from condorscope.problems.rule import CannotTell
from condorscope.settings.load import load_settings
from condorscope.settings.schema import Settings
from condorscope.sources.htcondor.pool_access import LikeJobs
from condorscope.store.machines import MachineAd
from tests.support.ads import NOW, batch, finished, job, parent
from tests.support.inputs import reader_of
from tests.support.problems import DOWN, DaemonPool, live_snapshot, rule_inputs

pytestmark = pytest.mark.usefixtures("calendar")
DAGMAN = {"JobStatus": 2, "JobUniverse": 7, "Cmd": "/usr/bin/condor_dagman"}


def found(name, jobs=(), slots=(), down=(), rules=None, store=None, **more):
    """The subjects for which a rule holds, with None for what cannot be told."""
    snapshot = live_snapshot(down, lab=DaemonPool(list(slots), {"ap": list(jobs)}))
    if store:
        more |= {"jobs": reader_of(store, snapshot), "machines": store.machines}
    rule = configured_rules(Settings(rules=rules or {}))[name]
    outcomes = rule.outcomes(rule_inputs(snapshot, **more))
    return {None if isinstance(each, CannotTell) else each.subject for each in outcomes}


def running(cluster, seconds, cores=1, busy=1.0, **more):
    times = {"ShadowBday": NOW - seconds, "ServerTime": NOW, "RemoteWallClockTime": 0}
    use = {"RemoteUserCpu": seconds * cores * busy, "RequestCpus": cores, "NumJobStarts": 1}
    place = {"RemoteHost": "slot1@node1", "QDate": NOW - 10**5}
    return job(cluster, JobStatus=2, **times | use | place | more)


def test_a_dag_is_stuck_only_if_nothing_in_it_can_move():
    def stuck(*nodes, unmatched=(), **dagman):
        jobs = [
            job(1, **DAGMAN | dagman),
            *(job(n, DAGManJobId=1, JobStatus=s) for n, s in enumerate(nodes, 2)),
        ]
        known = None if unmatched is None else set(unmatched)
        return found("HTCondorWorkflowStuck", jobs, unmatched=known)

    yes = {"dag:1 on ap"}
    assert stuck(5) == stuck(1, unmatched=[("ap", "dag:1")]) == stuck(2, JobStatus=5) == yes
    assert stuck() == stuck(5, 2) == stuck(5, 1) == stuck(5, DAG_NodesPrerun=1) == set()
    assert stuck(1, unmatched=None) == found("HTCondorWorkflowStuck", down=["ap"]) == {None}


def test_a_failed_dag_is_listed_for_an_hour(store):
    ended = DAGMAN | {"JobStatus": 4, "ExitCode": 1}
    old = dict.fromkeys(("CompletionDate", "EnteredCurrentStatus"), NOW - 3601)
    jobs = batch(
        finished(1, **ended),
        finished(2, **ended | {"ExitCode": 0}),
        finished(3, **ended, **old, QDate=NOW - 9999),
        finished(4, ExitCode=1),
    )
    pools = pa.array(["lab"] * 4)
    store.history.write(replace(jobs, jobs=with_column(jobs.jobs, "pool", pools)))
    assert found("HTCondorWorkflowFailed", store=store) == {"dag:1 on ap"}


def test_only_old_holds_that_nobody_asked_for_count():
    def held(owner, code, ago):
        return job(
            code,
            Owner=owner,
            JobStatus=5,
            HoldReasonCode=code,
            EnteredCurrentStatus=NOW - ago,
            QDate=NOW - 10**6,
        )

    jobs = held("ann", 13, 86401), held("bob", 1, 86401), held("cleo", 34, 86399)
    assert found("HTCondorJobHeldLong", jobs) == {"ann on ap"}
    sooner = {"HTCondorJobHeldLong": {"age": "1h"}}
    assert found("HTCondorJobHeldLong", jobs, rules=sooner) == {"ann on ap", "cleo on ap"}


def test_a_gpu_is_unused_only_by_a_reading_of_a_settled_job():
    def unused(seconds, **more):
        return found("HTCondorGpuUnused", [running(1, seconds, RequestGPUs=1, **more)])

    assert unused(1200, GPUsAverageUsage=0.0) == {"node1"}
    assert (
        unused(1199, GPUsAverageUsage=0.0)
        == unused(9000)
        == unused(9000, GPUsAverageUsage=0.5)
        == set()
    )


def test_waste_is_heavy_by_its_size_and_its_share():
    def heavy(cores, busy, pool_cores=100, **more):
        return found(
            "HTCondorHeavyWaste", [running(1, 2000, cores, busy)], [parent(pool_cores)], **more
        )

    assert heavy(20, 0.1) == {"alice"}
    assert heavy(20, 0.1, 200) == heavy(90, 0.3) == heavy(8, 0.1, 8) == set()
    assert heavy(20, 0.1, down=["ap"]) == {None}


def test_a_version_differs_only_from_a_clear_majority(store, calendar):
    def differing(*versions):
        calendar.now += 60
        ads = (f'CondorVersion = "$CondorVersion: {version} 2026 $"\n' for version in versions)
        seen = [MachineAd("lab", f"n{n}", None, False, 1, ad) for n, ad in enumerate(ads)]
        store.machines.record(calendar.now, seen)
        return found(
            "HTCondorVersionDiffers", slots=[parent(machine=m.machine) for m in seen], store=store
        )

    assert differing("25.0.1", "25.0.1", "23.9.6", "23.9.6") == set()
    assert differing("25.0.1", "25.0.1", "25.0.1", "23.9.6") == {"n3"}


def test_an_incident_ends_once_it_has_been_quiet():
    def ended(ago):
        incident = Incident(moment(NOW - 9000), moment(NOW - ago), 50, 4, 9, {}, None)
        return found("HTCondorIncident", incidents=[incident])

    assert (ended(1799), ended(1801), found("HTCondorIncident")) == ({"jobs"}, set(), {None})


def test_an_own_rule_holds_on_a_part_but_is_never_cleared_by_one():
    def like_jobs(schedd, constraint, attributes, now):
        if schedd.name == "down":
            raise SourceError(DOWN.failure.cause)
        return [LikeJobs({"Owner": '"ann"'}, 3, "1.0")]

    def outcomes(count, *schedds):
        rule = configured_rules(Settings(rules={"Own": {"jobs": "true", "count": count}}))["Own"]
        snapshot = live_snapshot(lab=DaemonPool([], {name: [] for name in schedds}))
        reader = SimpleNamespace(daemons=SimpleNamespace(like_jobs=like_jobs))
        return [
            getattr(each, "summary", None)
            for each in rule.outcomes(rule_inputs(snapshot, jobs=reader))
        ]

    assert outcomes(6, "a", "b") == ["Own holds for 6 jobs"]
    assert outcomes(7, "a", "b") == []
    assert outcomes(3, "a", "down") == ["Own holds for at least 3 jobs"]
    assert outcomes(4, "a", "down") == [None]


def test_the_overview_names_a_workflow_only_to_its_owner():
    jobs = [job(1, **DAGMAN | {"JobStatus": 5}, JobBatchName="secret")]
    inputs = rule_inputs(live_snapshot(lab=DaemonPool([], {"ap": jobs})))
    rule = configured_rules(Settings())["HTCondorWorkflowStuck"]

    def shown(viewer):
        return str(attention([(rule, rule.outcomes(inputs))], replace(inputs, viewer=viewer)))

    assert "secret" in shown(member(owners=frozenset({"alice"})))
    for other in (member(owners=frozenset({"bob"})), STRANGER):
        assert "A workflow is stuck" in shown(other)
        assert "secret" not in shown(other)
        assert "dag:1" not in shown(other)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ('[rules.ScheddDown]\nafter = "1m"', "Did you mean HTCondorScheddDown?"),
        ('[rules.HTCondorScheddDown]\nafter = "soon"', "is not an age"),
        ("[rules.HTCondorHoldSurge]\nleast = 5", "least_jobs, share"),
        ('[rules.HTCondorHoldSurge]\nshare = "half"', "give a number"),
        ('[rules.HTCondorHoldSurge]\njobs = "true"', "built in"),
        ('[rules.Own]\njobs = "Owner =="', "rules.Own"),
        ('[rules.Own]\njobs = "true"\nmachines = "true"', "not both"),
        ('[rules."a b"]\njobs = "true"', "letters"),
    ],
)
def test_a_mistake_in_a_rules_settings_is_named(tmp_path, written, said):
    (tmp_path / "config.toml").write_text(written)
    with pytest.raises(UsageError, match=said):
        configured_rules(load_settings({}, tmp_path / "config.toml"))


def test_the_constraint_of_an_own_rule_over_jobs_is_for_admins_alone():
    rule = configured_rules(Settings(rules={"Own": {"jobs": 'Args == "secret"'}}))["Own"]
    daemons = SimpleNamespace(like_jobs=lambda *_: [LikeJobs({"Owner": '"ann"'}, 3, "1.0")])
    snapshot = live_snapshot(lab=DaemonPool([], {"ap": []}))
    inputs = rule_inputs(snapshot, jobs=SimpleNamespace(daemons=daemons))
    outcomes = [(rule, rule.outcomes(inputs))]
    assert "secret" in str(attention(outcomes, inputs))
    for other in (member(owners=frozenset({"bob"})), STRANGER):
        assert "secret" not in str(attention(outcomes, replace(inputs, viewer=other)))


def test_an_own_rule_over_machines_is_not_cleared_by_their_silence():
    rule = configured_rules(Settings(rules={"Own": {"machines": "true"}}))["Own"]
    reader = SimpleNamespace(daemons=SimpleNamespace(machines_meeting=lambda *_: ["node1"]))

    def outcomes(*silent):
        slots = SimpleNamespace(value=SimpleNamespace(silent=SimpleNamespace(machines=silent)))
        pool = SimpleNamespace(name="lab", fresh_slots=lambda now: slots)
        inputs = rule_inputs(live_snapshot(lab=DaemonPool([], {})), jobs=reader)
        return list(rule.check(replace(inputs, snapshot=SimpleNamespace(pools=[pool])), {}))

    assert [each.summary for each in outcomes()] == ["Own holds for 1 machine"]
    assert outcomes("node1") == [CannotTell("lab")]
