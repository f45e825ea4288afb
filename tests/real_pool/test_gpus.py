import os
import time
from contextlib import ExitStack

import psutil
import pytest
from playwright.sync_api import expect

from tests.support.command import condorscope_json
from tests.support.gpus import card_row
from tests.support.needs import eventually, eventually_passes, free_port
from tests.support.pool import AP1
from tests.support.services import node_exporter, prometheus


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool() as pool:
        pool.submit("alice", AP1, 3, request_gpus=1)
        eventually(lambda: pool.run("condor_status", "-af", "Activity").count("Busy") == 2)
        yield pool


@pytest.mark.parametrize("way", ["prometheus", "targets"])
def test_a_real_exporter_carries_the_file_to_the_page(pool, driver, serve, page, tmp_path, way):
    claims = pool.ads(
        "condor_status",
        "-constraint",
        "DynamicSlot",
        attributes=["AssignedGPUs", "JobId", "Machine"],
    )
    holder = {ad["AssignedGPUs"]: ad["JobId"] for ad in claims}
    first, second = (f"{short}-0000-0000-0000-000000000000" for short in sorted(holder))
    file, port = tmp_path / "gpu_vram.prom", free_port()

    def write(cards):
        driver.says(cards=cards)
        driver.gpu("--textfile", file, "--machine", claims[0]["Machine"])

    def readings():
        return {gpu["reading"] for gpu in server.api("gpus")["gpus"]}

    write(cards := card_row(first, 0, busy=0) + card_row(second, 1, free=0))
    with ExitStack() as stack, ExitStack() as exporter:
        exporter.enter_context(node_exporter(tmp_path, port))
        targets = [f"127.0.0.1:{port}", f"127.0.0.2:{free_port()}"]
        settings = f"[hosts]\ntargets = {targets}\n"
        if way == "prometheus":
            url = stack.enter_context(prometheus(tmp_path, {"node": targets})).url
            settings = f"[hosts]\nprometheus = '{url}'\n"
            for title, query in (("Storage", "vector(7)"), ("Broken", "rate(")):
                settings += f"[[hosts.series]]\ntitle = '{title}'\nquery = '{query}'\n"
        config = tmp_path / "config.toml"
        config.write_text(settings)
        server = serve("--config", config, "--interval", 2, environment=pool.environment)
        eventually(lambda: readings() == {"fresh"} and server.api("gpus")["unmatched"])

        found = server.api("gpus")
        assert [(g["uuid"], g["free_bytes"], g["call_outs"]) for g in found["gpus"]] == [
            (first, 2**32, ["assigned_idle", "no_share"]),
            (second, 0, []),
        ]
        assert {g["ids"][0]: g["holders"][0]["job_id"] for g in found["gpus"]} == holder
        assert all(gpu["advertised_bytes"] for gpu in found["gpus"])
        assert [target["target"] for target in found["unmatched"]] == targets[1:]
        page.goto(server.url + "/gpus")
        expect(page.locator("#gpu-table")).to_contain_text("4 GiB of 79.6 GiB")

        waiting = pool.run(
            "condor_q", "-name", AP1, "-allusers", "-idle", "-af:j", "Owner"
        ).split()[0]

        def names_the_card():
            write(cards)
            options = "--config", config
            direct = condorscope_json("why", waiting, *options, environment=pool.environment)
            for answer in (server.api(f"why/{waiting}"), direct):
                assert "no share left to match: 1. The most is 4 GiB" in str(answer["evidence"])

        eventually_passes(names_the_card)

        machine = f"machines/{claims[0]['Machine']}"
        eventually(lambda: server.api(machine)["host"]["cpu_busy"] is not None)
        host = server.api(machine)["host"]
        assert (host["cpus"], host["memory_bytes"]) == (
            len(psutil.cpu_times(True)),
            psutil.virtual_memory().total,
        )
        assert "denominators differ" in server.get(f"/{machine}").text
        if way == "prometheus":
            failures = server.api("failures")
            storage, broken = failures["series"]
            assert storage["chart"]["start"] == failures["chart"]["start"]
            steps = len(failures["chart"]["series"][0]["values"])
            assert storage["chart"]["series"][0]["values"] == [7] * steps
            assert "parse error" in broken["trouble"]

        write(card_row(first))
        eventually(lambda: server.api("gpus", state="missing")["found"] == 1)
        # As it is when the writer has stopped for that long.
        os.utime(file, (time.time() - 91,) * 2)
        expect(page.locator("#gpu-table")).to_contain_text("writer stopped", timeout=30_000)
        expect(page.locator("#gpu-table")).not_to_contain_text("79.6 GiB")
        assert server.api("gpus")["by_call_out"] == {"stale": 2}
        os.utime(file, (time.time() + 600,) * 2)
        eventually(lambda: readings() == {"future"})
        file.write_text("not metrics {")
        eventually(lambda: readings() == {"file_unreadable"})
        exporter.close()
        eventually(lambda: readings() == {"target_down"})
    if way == "prometheus":
        eventually(lambda: readings() == {"no_source"})
        assert "Prometheus" in server.api("gpus")["hosts_trouble"]
