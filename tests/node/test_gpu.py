import csv
import json
import os
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx
import pynvml
import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.model.gpus import Card, GpuProcess, MigInstance, ProcessOrigin
from condorscope.model.hosts import read_target
from condorscope.node.ancestry import slot_in_cgroup
from condorscope.node.gpu import nvml, smi
from condorscope.node.gpu.metrics import exposition
from condorscope.node.gpu.reading import GpuReading
from condorscope.sources.hosts.exporters import samples_in
from tests.support.command import COMMAND
from tests.support.gpus import A, B, card_row
from tests.support.needs import eventually, free_port, program
from tests.support.scrape import Scrape
from tests.support.services import running

MIB = 2**20


@pytest.fixture
def written(driver, tmp_path):
    def write(*arguments):
        driver.gpu("--textfile", tmp_path / "gpu_vram.prom", "--machine", "n1.example", *arguments)
        return Scrape((tmp_path / "gpu_vram.prom").read_text())

    return write


def test_the_file_has_the_names_labels_and_mode_that_dashboards_expect(driver, written, tmp_path):
    driver.says(cards=card_row() + card_row(B, 1, free=0, used=81000, name='Odd, "card"'))
    before = os.umask(0o077)
    try:
        scrape = written()
    finally:
        os.umask(before)
    assert scrape.by("gpu_vram_free_bytes", "gpu_uuid") == {A: 4096 * MIB, B: 0}
    assert scrape.by("gpu_vram_used_bytes", "gpu_name") == {
        "NVIDIA H100": 77000 * MIB,
        'Odd, "card"': 81000 * MIB,
    }
    own = [s for s in scrape.samples if re.fullmatch("gpu_vram_[a-z]+_bytes", s.name)]
    assert [set(sample.labels) for sample in own] == [{"machine", "gpu_uuid", "gpu_name"}] * 6
    assert scrape.value("gpu_vram_collector_success", machine="n1.example") == 1
    assert (tmp_path / "gpu_vram.prom").stat().st_mode & 0o777 == 0o644
    check = [program("promtool", "prometheus"), "check", "metrics"]
    assert subprocess.run(check, input=scrape.text.encode()).returncode == 0


@pytest.mark.parametrize(
    ("answers", "said"),
    [
        ({"before": "echo 'NVIDIA-SMI has failed'; exit 9"}, "status 9: NVIDIA-SMI has failed"),
        ({"before": "sleep 30"}, "no answer in 2 s"),
        ({"cards": ""}, "lists no GPU"),
        ({"cards": card_row() * 2}, "one UUID twice"),
        ({"cards": card_row()[:50]}, "no whole row"),
    ],
)
def test_after_a_failure_the_last_good_file_stays(driver, written, tmp_path, answers, said):
    path, good = tmp_path / "gpu_vram.prom", written().text
    os.utime(path, (1000, 1000))
    driver.says(**answers)
    assert said in driver.gpu("--textfile", path, "--deadline", 2, status=1).stderr
    assert (path.read_text(), path.stat().st_mtime) == (good, 1000)
    assert [file.name for file in tmp_path.glob("*prom*")] == [path.name]


def test_one_bad_value_or_card_leaves_the_rest(driver, written):
    driver.says(
        cards=card_row(free="[N/A]", busy="N/A") + card_row(B, 1, busy="[Unknown Error]"),
        health=f"{A}, 3, No, None\n",
    )
    scrape = written()
    assert scrape.by("gpu_vram_free_bytes", "gpu_uuid") == {B: 4096 * MIB}
    assert scrape.by("gpu_vram_total_bytes", "gpu_uuid").keys() == {A, B}
    assert scrape.total("gpu_utilization_ratio") is None
    assert scrape.by("gpu_card_value_unavailable", "gpu_uuid") == {A: 2, B: 1}
    assert scrape.by("gpu_card_info", "faults").keys() == {
        "uncorrected ECC errors",
        "Unknown Error",
    }


def test_a_card_that_was_seen_or_is_listed_stays_missing(driver, written):
    driver.says(cards=card_row() + card_row(B, 1))
    assert written().by("gpu_card_missing", "gpu_uuid") == {A: 0, B: 0}
    driver.says(cards=card_row())
    written()
    missing = written("--expect", "aaaaaaaa,GPU-cccccccc").by("gpu_card_missing", "gpu_uuid")
    assert missing == {A: 0, B: 1, "GPU-cccccccc": 1}


def test_the_table_names_a_process_outside_htcondor(driver):
    driver.says(processes=f"{A}, {os.getpid()}, 512\n{A}, 4999999, 1\n")
    table = driver.gpu().stdout
    assert re.search(rf"{os.getpid()} +512 MiB .* outside HTCondor", table)
    assert re.search(r"4999999 .* unknown", table)
    assert re.search(r"79.6 GiB +4 GiB +75.2 GiB +93%", table)
    assert (
        json.loads(driver.gpu("--json", "--no-processes").stdout)["cards"][0]["processes"] is None
    )


def test_the_listener_gives_no_old_figure_and_recovers(driver, tmp_path):
    port = free_port()
    command = [*COMMAND, "gpu", "--listen", f"127.0.0.1:{port}"]

    def figures():
        scrape = Scrape(httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text)
        return scrape.value("gpu_vram_collector_success"), scrape.value("gpu_vram_free_bytes")

    with running(command, tmp_path / "log", port, env=os.environ | driver.environment):
        for before, expected in (("", (1, 2**32)), ("exit 9", (0, None)), ("", (1, 2**32))):
            driver.says(before=before)
            eventually(lambda expected=expected: figures() == expected)


def _sections(path, title):
    parts = re.split(r"(?m)^#{80}\n", path.read_text())
    return [
        body.strip() for head, body in zip(parts[1::2], parts[2::2], strict=True) if title in head
    ]


def _mib(cell):
    return int(cell.split()[0]) * MIB if cell.endswith("MiB") else None


def test_every_capture_reads_as_its_own_columns_say(corpus):
    captures = sorted(corpus.glob("nvidia-smi/*/*.txt"))
    assert len(captures) >= 6
    for path in captures:
        for output in _sections(path, "query-gpu (csv") or [path.read_text()]:
            rows = list(csv.DictReader(output.splitlines(), skipinitialspace=True))
            cards = smi.parse_cards(output)
            assert len(cards) == len(rows) > 0
            for card, row in zip(cards, rows, strict=True):
                assert (card.uuid, card.name) == (row["uuid"], row["name"])
                for part in ("total", "free", "used"):
                    cell = row.get(f"memory.{part} [MiB]", "")
                    assert getattr(card, f"{part}_bytes") == _mib(cell)
                busy = row.get("utilization.gpu [%]", "")
                assert card.utilization == (int(busy[:-2]) / 100 if busy.endswith("%") else None)
        for output in _sections(path, "query-compute-apps (per-process)"):
            rows = csv.DictReader(output.splitlines(), skipinitialspace=True)
            read = [p for own in smi.parse_processes(output).values() for p in own]
            assert [(p.pid, p.used_bytes) for p in read] == [
                (int(row["pid"]), _mib(row["used_gpu_memory [MiB]"])) for row in rows
            ]
        for output in _sections(path, "list (-L)"):
            assert sum(map(len, smi.parse_instances(output).values())) == output.count("UUID: MIG-")


def _fake_nvml(*devices):
    """The real module's names, with each device a dict of its answers."""

    def getter(name):
        def get(device, *arguments):
            answer = device.get(name, pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED))
            answer = answer(*arguments) if callable(answer) else answer
            if isinstance(answer, Exception):
                raise answer
            return answer

        return get

    names = {
        n: getter(n[13:]) if n.startswith("nvmlDeviceGet") else v for n, v in vars(pynvml).items()
    }
    names["nvmlDeviceGetCount"], names["nvmlDeviceGetHandleByIndex"] = (
        devices.__len__,
        devices.__getitem__,
    )
    return SimpleNamespace(**names)


def test_nvml_gives_instances_under_their_card_and_keeps_what_a_lost_card_leaves():
    process = SimpleNamespace(pid=7, usedGpuMemory=3)
    part = {"UUID": "MIG-1", "Name": "H100 MIG 1g.10gb", "ComputeRunningProcesses": [process]}
    whole = {
        "UUID": A.encode(),
        "MemoryInfo": lambda version=None: pynvml.c_nvmlMemory_v2_t(version, 100, 5, 70, 25),
        "PowerUsage": 71500,
        "MigMode": [1, 1],
        "MaxMigDeviceCount": 2,
        "MigDeviceHandleByIndex": lambda n: pynvml.NVMLError(6) if n else part,
    }
    lost = {"UUID": B, "Temperature": 40, "MemoryInfo": pynvml.NVMLError(15)}
    first, second = nvml.read_cards(_fake_nvml(whole, lost))
    assert (first.total_bytes, first.free_bytes, first.used_bytes) == (100, 70, 25)
    assert (first.power_watts, first.faults) == (71.5, [])
    assert first.instances == [MigInstance("MIG-1", "1g.10gb")]
    assert first.processes == [GpuProcess(7, 3, mig_uuid="MIG-1")]
    assert (second.free_bytes, second.temperature_celsius) == (None, 40)
    assert second.faults == ["GPU is lost"]


@pytest.mark.parametrize(
    ("cgroup", "slot"),
    [
        ("0::/htcondor/condor_var_lib_condor_execute_slot1_12@n1.example\n", "slot1_12"),
        ("4:memory:/htcondor/condor_scratch_slot3@n1\n", "slot3"),
        ("0::/system.slice/condor.service\n", None),
    ],
)
def test_a_cgroup_names_its_slot(cgroup, slot):
    assert slot_in_cgroup(cgroup) == slot


def test_the_timer_is_exact():
    timer = (Path(__file__).parents[2] / "deploy/systemd/condorscope-gpu.timer").read_text()
    assert {"OnUnitActiveSec=30s", "AccuracySec=1s"} <= set(timer.splitlines())


@given(
    st.lists(st.sampled_from([A, ",", ", ", "\n", "[N/A]", "12", "uuid", "name", "9" * 30, "é"]))
)
def test_no_output_breaks_the_parsers(pieces):
    output = "".join(pieces)
    assert all(card.uuid in output for card in smi.parse_cards(output))
    assert all(p.pid >= 0 for own in smi.parse_processes(output).values() for p in own)


_text = st.text(st.characters(codec="utf-8"), min_size=1, max_size=12)
_bytes = st.none() | st.integers(0, 2**40)


@given(_text, _text, _bytes, _bytes, st.sampled_from(ProcessOrigin))
def test_the_server_reads_back_what_the_worker_wrote(name, command, free, held, origin):
    card = Card(A, name, 3, free_bytes=free, processes=[GpuProcess(9, held, origin, command)])
    card.instances = [MigInstance("MIG-1", "1g", free_bytes=free)]
    text = exposition("n1", GpuReading("n1", "nvml", 1000.0, [card])).decode()
    target = read_target("n1:1", samples_in(text))
    assert (target.cards, target.gpu_dates, target.names) == ([card], [1000], ["n1"])
