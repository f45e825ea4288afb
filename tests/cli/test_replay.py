import gzip
import json
import socket

import pytest

from tests.support.ads import NOW, as_long, child, job, parent
from tests.support.command import condorscope


def test_dumps_are_shown_as_of_their_date_and_no_address_in_them_is_contacted(serve, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as trap:
        address = f"<127.0.0.1:{trap.getsockname()[1]}>"
        schedd = {"MyType": "Scheduler", "Name": "ap", "MyAddress": address}
        slots, queue = tmp_path / "slots.gz", tmp_path / "queue"
        ads = [parent(Cpus=7, StartdIpAddr=address), child(StartdIpAddr=address), schedd]
        slots.write_bytes(gzip.compress(as_long(ads).encode()))
        queue.write_text(json.dumps([job(1, n, ServerTime=NOW - 60) for n in range(3)]))
        status = serve("--replay", slots, "--replay", queue, "--replay", queue).api("status")
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()
    assert status["slots"]["total"]["cores"] == {"capacity": 8, "allocated": 1}
    assert status["queues"]["total"]["jobs"]["jobs"] == 3
    assert {source["as_of"] for source in status["sources"]} == {
        "2026-09-21T14:13:20Z",
        "2026-09-21T14:12:20Z",
    }


def test_a_broken_ad_is_named_and_the_rest_are_shown(serve, tmp_path):
    dump = tmp_path / "queue"
    dump.write_text("Owner = (\nJobStatus = 1\n\n" + as_long([job()]))
    status = serve("--replay", dump).api("status")
    assert status["queues"]["total"]["jobs"]["jobs"] == 1
    assert status["warnings"][0].startswith(f"{dump}:1: ")
    assert status["slots"]["total"] is None


def test_a_file_that_is_no_dump_is_refused(tmp_path):
    (tmp_path / "notes").write_text("Dear diary\n")
    said = condorscope("serve", "--replay", tmp_path / "notes", status=1).stderr
    assert "notes holds no job or pool ad" in said


def plain_ads(text):
    lines = (block.splitlines() for block in text.split("\n\n"))
    return [dict(line.split(" = ", 1) for line in ad if " = " in line) for ad in lines if ad]


def test_the_grid_dump_of_the_corpus(serve, corpus):
    dump = corpus / "ads/PelicanPlatform-classad/pool_sample.ads.gz"
    ads = plain_ads(gzip.decompress(dump.read_bytes()).decode())
    slots = [ad for ad in ads if ad.get("MyType") in ('"Machine"', '"Slot"')]
    own = [s for s in slots if s["SlotType"] != '"Dynamic"' and s.get("BackfillSlot") != "true"]
    total = serve("--replay", dump).api("status")["slots"]["total"]
    assert total["slots"] == len(slots) == 143
    assert total["cores"]["capacity"] == sum(float(slot["TotalSlotCpus"]) for slot in own)
    claimed = sum(platform["by_state"]["claimed"] for platform in total["platforms"])
    assert claimed == sum(slot["State"] == '"Claimed"' for slot in slots)


def test_the_small_dumps_of_the_corpus(serve, corpus):
    status = serve(
        *("--replay", corpus / "ads/psyinfra-HTCrystalBall/htcondor_status_long.txt"),
        *("--replay", corpus / "ads/mivade-htcondor_status/sample_condor_q_output.json"),
    ).api("status")
    slots, jobs = status["slots"]["total"], status["queues"]["total"]["jobs"]
    # These ads give each slot's size, and not what it has left.
    assert slots["cores"] == {"capacity": 12 + 10 + 1 + 1, "allocated": None}
    assert (slots["slots"], slots["gpus"]["capacity"]) == (10, 4)
    assert (jobs["jobs"], jobs["by_status"]["running"], jobs["by_status"]["idle"]) == (20, 6, 14)
