"""The mosaic of 250,000 simulated cores, and `why` over 20,000 slots in a real collector.

As root: uv run python -m benchmarks.large_pool
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measure import Results, p95, seconds_of
from tests.support.command import Server
from tests.support.needs import eventually
from tests.support.pool import AP1, RealPool

CORES, SLOTS = 250_000, 20_000
HOVER = """() => {
    const canvas = document.querySelector("#mosaic canvas"), box = canvas.getBoundingClientRect();
    return Array.from({length: 500}, (_, n) => {
        const [clientX, clientY] = [box.left + n * 37 % box.width, box.top + n * 53 % box.height];
        const started = performance.now();
        canvas.dispatchEvent(new PointerEvent("pointermove", {clientX, clientY}));
        return performance.now() - started;
    });
}"""
SLOT = """MyType = "Machine"
Name = "slot1@node{n}"
Machine = "node{n}"
MyAddress = "<127.0.0.1:1?sock=startd{n}>"
StartdIpAddr = "<127.0.0.1:1?sock=startd{n}>"
ClassAdLifetime = 9000
State = "Unclaimed"
Activity = "Idle"
Arch = "X86_64"
OpSys = "LINUX"
HasFileTransfer = true
SlotType = "Partitionable"
PartitionableSlot = true
Rack = {rack}
TotalSlotCpus = 16
TotalSlotMemory = {memory}
TotalSlotDisk = {disk}
Cpus = {cores_left}
Memory = {memory_left}
Disk = {disk_left}
RetireAt = {retire}
Start = time() < RetireAt && (TARGET.Owner != "mallory" || Rack > 390)
WithinResourceLimits = TARGET.RequestCpus <= MY.Cpus && TARGET.RequestMemory <= MY.Memory && \
TARGET.RequestDisk <= MY.Disk
Requirements = START && WithinResourceLimits

"""


def mosaic(results: Results, folder: Path) -> None:
    settings = {"CONDORSCOPE_HISTORY_ENABLED": "false"}
    options = ("--demo", "--demo-cores", CORES, "--interval", 900, "--deadline", 600)
    server = Server(folder / "demo.log", *options, environment=settings, ready=False)
    try:
        eventually(lambda: server.get("/readyz", None).is_success, 900)
        time.sleep(20)
        assert sum(entry["cores"] for entry in server.api("mosaic", pool="demo")["legend"]) == CORES
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1920, "height": 1080})
            drawn = []
            for colour in ("efficiency", "owner", "memory", "project", "gpus"):
                page.goto(f"{server.url}/mosaic?colour={colour}")
                drawn.append(float(page.locator("#mosaic").get_attribute("data-drawn") or "inf"))
            hovers = page.evaluate(HOVER)
            height = page.evaluate(
                "document.querySelector('#mosaic canvas').getBoundingClientRect().bottom"
            )
    finally:
        server.stop()
    results.report(
        "Mosaic, request to drawn, slowest of 5", f"{max(drawn):.0f} ms", "1.5 s", max(drawn) < 1500
    )
    results.report(
        "Its lower edge, on a screen of 1080", f"{height:.0f}", "one screen", height <= 1080
    )
    results.report(
        "A move of the pointer, p95", f"{p95(hovers):.1f} ms", "a frame", p95(hovers) < 16
    )


def why(results: Results, folder: Path) -> None:
    dice, now = random.Random(1), int(time.time())
    with RealPool("DAEMON_LIST = MASTER COLLECTOR SCHEDD SCHEDD2 STARTD\n") as pool:
        ads = (
            SLOT.format(
                n=n,
                rack=n // 50,
                memory=(memory := dice.randrange(30_000, 130_000)),
                disk=(disk := dice.randrange(10**8, 10**9)),
                cores_left=dice.randrange(8),
                memory_left=dice.randrange(memory),
                disk_left=dice.randrange(disk),
                retire=now + dice.randrange(9000, 99_000),
            )
            for n in range(SLOTS)
        )
        pool.run(
            "condor_advertise",
            "-tcp",
            "-multiple",
            "UPDATE_STARTD_AD",
            pool.write("ads", "".join(ads)),
        )
        wants = [{}, {"request_memory": 500_000}, {"request_cpus": 16}, {"owner": "mallory"}]
        wants += [{"requirements": "Rack < 9 && Memory > 129990"}, {"requirements": "Rak > 1"}]
        jobs = [pool.submit(**commands) for commands in wants]
        server = Server(folder / "why.log", "--data", folder / "data", environment=pool.environment)
        try:
            time.sleep(20)
            assert server.api(f"why/{jobs[0]}.0", schedd=AP1)["slots"]["total"] == SLOTS + 3
            times = [
                seconds_of(lambda job=job: server.api(f"why/{job}.0", schedd=AP1))
                for job in jobs * 4
            ]
        finally:
            server.stop()
    value = f"{statistics.median(times) * 1000:.0f} ms, {max(times) * 1000:.0f} ms"
    results.report("why, median and slowest of 24", value, "1 s", max(times) < 1)


def main() -> int:
    results = Results()
    with tempfile.TemporaryDirectory() as folder:
        for part in (mosaic, why):
            if sys.argv[1:] in ([], [part.__name__]):
                part(results, Path(folder))
    return results.missed


if __name__ == "__main__":
    sys.exit(main())
