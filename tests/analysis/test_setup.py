"""The suggestions that a pool on one host cannot show. tests/real_pool has the others."""

import pyarrow as pa
import pytest

from condorscope.analysis.setup.catalog import suggestions_for
from condorscope.analysis.setup.suggestion import Install
from condorscope.collect.doctor import Findings, ScheddSetup
from condorscope.model.gpus import Card
from condorscope.model.hosts import ScrapeTarget
from condorscope.settings.schema import Settings

RECORDING = {"HISTORY": "/spool/history", "JOB_EPOCH_HISTORY": "/spool/epoch_history"}


def slot(machine, gpus=0.0, site=None):
    return {
        "machine": machine,
        "ip": "",
        "glidein": bool(site),
        "site": site or "",
        "capacity_gpus": gpus,
    }


def suggested(slots=(), schedds=(), agents=None, targets=None, **settings):
    tables = [pa.Table.from_pylist(list(slots))] if slots else []
    found = Findings([], (), tables, list(schedds), targets)
    install = Install(Settings.model_validate(settings), found, agents)
    return {each.name: each for each in suggestions_for(install)}


def test_an_agent_is_suggested_only_for_remote_schedds_whose_files_nothing_reads():
    schedds = [ScheddSetup(name, name == "here", RECORDING) for name in ("a", "b", "c", "here")]
    mounted = {"files": {"b": "/mnt/b/history"}}
    found = suggested(schedds=schedds, agents={"a": ["jobs"]}, history=mounted)
    assert found["agent"].message.startswith("No agent runs on c, so")
    unknown = suggested(schedds=schedds, history=mounted)
    assert unknown["agent"].message.startswith("Unless an agent runs on a and c,")
    assert "agent" not in suggested(schedds=schedds, agents={"a": [], "b": [], "c": []})


def test_a_schedd_that_hides_its_configuration_is_not_said_to_lack_a_knob():
    found = suggested([slot("g", site="North")], [ScheddSetup("ap", True, None)])
    assert found.keys().isdisjoint({"history", "attempts", "job_sites"})


def test_glideins_need_nothing_installed_and_glideinwms_records_their_site():
    knobs = RECORDING | {"SUBMIT_ATTRS": "JOBGLIDEIN_ResourceName"}
    found = suggested([slot("g", 1.0, "North")], [ScheddSetup("ap", True, knobs)])
    assert list(found) == ["notices", "files", "sign_in"]


@pytest.mark.parametrize(
    ("targets", "said"),
    [
        ([ScrapeTarget("a:9100", cards=[Card("GPU-1", "")]), ScrapeTarget("b:9100")], "on b are"),
        (None, None),
    ],
)
def test_gpu_readings_are_suggested_only_where_they_are_known_to_be_missing(targets, said):
    slots = [slot("a", 1.0), slot("b", 2.0), slot("c")]
    found = suggested(slots, targets=targets, hosts={"prometheus": "prometheus.example.org"})
    assert said in found["gpu_readings"].message if said else "gpu_readings" not in found


def test_a_choice_that_was_written_down_is_not_questioned():
    schedds = [ScheddSetup("ap", True, {})]
    found = suggested(schedds=schedds, access="local", history={"enabled": False})
    assert list(found) == ["notices", "files"]
