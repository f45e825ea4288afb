import pytest
from playwright.sync_api import expect

from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1, AP2


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool() as started:
        yield started


@pytest.fixture
def server(pool, serve):
    return serve("--interval", 3, environment=pool.environment)


@pytest.mark.parametrize("limit", ["max_idle", "max_materialize"])
def test_late_materialization_is_counted(pool, server, limit):
    pool.submit(limit, AP1, 50, requirements="false", **{limit: 4})

    def check():
        scrape = server.scrape()
        assert scrape.total("jobs", owner=limit) == 4
        assert scrape.total("jobs_unmaterialized", owner=limit) == 46

    eventually_passes(check)


def test_dagman_is_told_apart_from_its_nodes(pool, server):
    pool.write("node.sub", "executable = /bin/true\nrequirements = false\nqueue\n")
    pool.run("condor_submit_dag", pool.write("a.dag", "JOB A node.sub\n"), owner="dana")
    expected = {("dagman", "running"): 1, ("work", "idle"): 1}
    eventually(lambda: server.scrape().by("jobs", "role", "job_status", owner="dana") == expected)


def test_odd_owners_and_malformed_ads_spoil_nothing_else(pool, server, page):
    owners = ['o"brien\\x', "<b>zoë漢"]
    for owner in owners:
        pool.submit(owner, AP2, hold="true")
    pool.submit("erin", AP2, 1, 'MY.RequestCpus="many"', "MY.RequestDisk=1/0", hold="true")
    # Only a daemon's ad can hold a line break where a name should be.
    odd_ads = pool.write(
        "odd.ads",
        'MyType = "Machine"\nName = "slot1@odd"\nMachine = "odd"\nCpus = "lots"\n'
        'MyAddress = "<127.0.0.1:1>"\nStartdIpAddr = "<127.0.0.1:1>"\nState = 7\n'
        'OpSys = strcat("two", unparse([a = 1]), "\\"")\n',
    )
    pool.run("condor_advertise", "UPDATE_STARTD_AD", odd_ads)

    def check():
        scrape = server.scrape()
        assert scrape.by("jobs", "owner", schedd=AP2) == dict.fromkeys([*owners, "erin"], 1)
        assert scrape.value("jobs_unsized", schedd=AP2, resource="cores") == 1
        assert scrape.value("pool_uncounted_slots", reason="malformed") == 1
        assert scrape.value("pool_capacity_cores") == 16

    eventually_passes(check)
    page.goto(server.url)
    for owner in owners:
        expect(page.get_by_role("rowheader", name=owner, exact=True)).to_be_visible()


def test_a_data_slot_is_no_job(pool, server):
    pool.clear()
    common = {"should_transfer_files": "yes", "transfer_common_input": pool.write("common", "x")}
    pool.submit("dana", AP1, 3, request_memory=100, **common)

    def check():
        busy = pool.run(
            "condor_status", "-const", 'Activity == "Busy"', "-af", "IsDataSlot"
        ).split()
        assert (busy.count("undefined"), "true" in busy) == (3, True)
        assert [
            machine["jobs"]
            for machine in server.api("machines", name="localhost")["machines"]
            if machine["machine"] == "localhost"
        ] == [3]
        assert server.api("status")["slots"]["total"]["slots_running_jobs"] == 3

    eventually_passes(check)
