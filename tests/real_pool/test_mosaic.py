import pytest
from playwright.sync_api import expect

from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1

# A tile is 16 squares wide. Gives the middle and colour of a square in its first row.
SQUARE = """([tile, core]) => {
    const canvas = document.querySelector("#mosaic canvas"), cell = 30, pitch = 16.5 * cell;
    const [x, y] = [tile * pitch + (core + 0.5) * cell, 14 + cell / 2];
    return {x, y, colour: [...canvas.getContext("2d").getImageData(x, y, 1, 1).data.slice(0, 3)]};
}"""


@pytest.fixture
def pool(new_pool):
    with new_pool() as started:
        yield started


def square(page, tile, core):
    found = page.evaluate(SQUARE, [tile, core])
    red, green, blue = found.pop("colour")
    return found, max([(red, "red"), (green, "green"), (blue, "blue")])[1]


def test_a_busy_loop_is_green_a_sleeper_blue_and_an_absent_machine_red(pool, serve, page, tmp_path):
    busy = pool.write("busy.sh", "#!/bin/sh\nwhile :; do :; done\n", 0o755)
    pool.submit("alice", AP1, executable=busy)
    sleeper = pool.submit("bob", AP1, request_cpus=2)
    (tmp_path / "nodes").write_text("Node, Cores\nLOCALHOST, 16\nnode7, 8  # in the basement\n")
    # The busy loop shares this machine's cores with the tests.
    environment = pool.environment | {"CONDORSCOPE_MOSAIC_EFFICIENT": "0.25"}
    server = serve("--interval", 4, "--nodes", tmp_path / "nodes", environment=environment)
    expected = {"efficient": 1, "inefficient": 2, "free": 13, "missing": 8}

    def legend():
        assert {
            entry["key"]: entry["cores"] for entry in server.api("mosaic")["legend"]
        } == expected

    eventually_passes(legend, 120)
    page.goto(server.url + "/mosaic")
    squares = [square(page, *place) for place in ((0, 0), (0, 1), (0, 2), (1, 0))]
    assert [colour for _, colour in squares] == ["blue", "blue", "green", "red"]
    canvas, tip = page.locator("#mosaic canvas"), page.locator("#mosaic .tip")
    canvas.hover(position=squares[3][0])
    expect(tip).to_contain_text("Machine isdown")
    canvas.hover(position=squares[1][0])
    for words in (
        "slot1_",
        "bob",
        f"{sleeper}.0",
        "online",
        "Resident",
        "Virtual",
        "CPU time",
        "Efficiency",
    ):
        expect(tip).to_contain_text(words)
    canvas.click(position=squares[1][0])
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Job {sleeper}.0")
    expect(page.locator("#ad-RequestCpus td")).to_have_text("2")
    eventually(lambda: server.scrape().by("machine_missing", "machine") == {"node7": 1})

    detail = server.api("machines/localhost")
    slot = pool.ads("condor_status", attributes=["DetectedCpus"])[0]
    assert (detail["machine"]["capacity_cores"], detail["machine"]["detected_cores"]) == (
        16,
        slot["DetectedCpus"],
    )
    assert (len(detail["gpus"]), detail["ads"]["slot1@localhost"]["TotalSlotCpus"]) == (2, "14")
    found = server.api("machines", constraint="TotalSlotGPUs == 2")["machines"]
    assert [machine["machine"] for machine in found] == ["localhost"]


def test_a_silent_startd_turns_red_while_the_collector_still_has_its_ad(pool, serve):
    server = serve("--interval", 2, environment=pool.environment)

    def presence():
        return [machine["presence"] for machine in server.api("machines")["machines"]]

    eventually(lambda: presence() == ["online"])
    with pool.paused(pool.daemon("condor_startd")):
        eventually(lambda: presence() == ["missing"], 40)
        assert "slot1@localhost" in pool.run("condor_status")
        eventually(lambda: server.scrape().value("pool_machines_missing") == 1)
    eventually(lambda: presence() == ["online"])
    with pool.killed(pool.daemon("condor_collector")):
        eventually(lambda: presence() == ["unknown"])
        assert server.scrape().value("pool_machines_missing") is None
