"""Curves and verdicts on a real pool, across a restart of the server."""

from datetime import datetime

import pytest

from tests.support.command import condorscope, condorscope_json
from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1

QUICK = """
UPDATE_INTERVAL = 2
STARTER_UPDATE_INTERVAL = 1
STARTER_INITIAL_UPDATE_INTERVAL = 1
POLLING_INTERVAL = 2
PID_SNAPSHOT_INTERVAL = 2
SHADOW_QUEUE_UPDATE_INTERVAL = 2
"""
# A job goes on to its next step when the test makes a file, so a slow machine misses none.
# Spinning takes a sixth of a core, which spares the suite's CPU time.
PROGRAM = """#!/usr/bin/perl
my ($kind, $folder) = @ARGV;
my ($began, @held) = (time);
until (-e "$folder/$kind") {
    if ($kind eq "grow") {
        push @held, "x" x (1e6 + @held) while @held < 2 * (time - $began);
    } else {
        my $until = (times)[0] + 0.03;
        while ((times)[0] < $until) { my $n; $n++ for 1 .. 10000 }
    }
    select undef, undef, undef, 0.16;
}
select undef, undef, undef, 0.5 until -e "$folder/end";
"""


def test_spinning_sleeping_and_growing_jobs(new_pool, serve, tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(f'interval = 1\nschedds = ["{AP1}"]\n[jobs]\nstalled_after = "12s"\n')
    with new_pool(QUICK) as pool:

        def start():
            arguments = "--config", config, "--data", tmp_path / "data"
            return serve(*arguments, environment=pool.environment)

        def story(cluster):
            return server.api(f"jobs/{cluster}.0")

        def kinds(cluster):
            return [finding["kind"] for finding in story(cluster)["findings"]]

        def values(cluster, name):
            return [each[name] for each in story(cluster)["samples"] if each[name] is not None]

        server, program = start(), pool.write("job.pl", PROGRAM, 0o755)
        spins, sleeps, grows = (
            pool.submit(executable=program, arguments=f"{kind} {pool.work}", **more)
            for kind, more in (
                ("spin", {}),
                ("sleep", {}),
                ("grow", {"request_memory": 512, "requirements": 'SlotType=!="Static"'}),
            )
        )
        eventually(lambda: server.api("jobs", status="running")["found"] == 3)
        eventually(lambda: sum(cores > 0.05 for cores in values(sleeps, "cpu_cores")) >= 2)
        pool.write("sleep", "")
        eventually(lambda: values(sleeps, "cpu_cores")[-1] < 0.02)
        # The very last point may not have been stored yet.
        before = {cluster: story(cluster)["samples"][:-1] for cluster in (spins, sleeps, grows)}
        server.stop()
        server = start()

        def check_running():
            assert (story(spins)["activity"], kinds(spins)) == ("working", [])
            assert (story(sleeps)["activity"], kinds(sleeps)) == ("stalled", ["stalled"])
            findings = story(grows)["findings"]
            assert [finding["kind"] for finding in findings] == ["memory_growing"]
            (growing,) = findings
            # It takes 2 MB a second, and begins with about 5 of its 512 MiB.
            began = datetime.fromisoformat(story(grows)["curves"][0]["started_at"])
            full_after = (datetime.fromisoformat(growing["time"]) - began).total_seconds()
            assert full_after == pytest.approx(265, rel=0.3)

        eventually_passes(check_running, 120, 1)
        for cluster, samples in before.items():
            assert story(cluster)["samples"][: len(samples)] == samples
            times = values(cluster, "time")
            assert times == sorted(set(times))

        def check_commands():
            said = condorscope("job", f"{sleeps}.0", "--server", server.url).stdout
            assert "It is stalled." in said
            assert "Use in attempt 1" in said
            listed = condorscope_json("status", "alice", "--server", server.url)["batches"]
            found = {b["cluster_id"]: [t["finding"] for t in b["troubles"]] for b in listed}
            assert (found[spins], found[sleeps]) == ([], ["stalled"])
            assert server.api("problems", rule="HTCondorJobStalled")["problems"]

        eventually_passes(check_commands)
        pool.write("grow", "")
        eventually(lambda: len(set(values(grows, "memory_bytes")[-3:])) == 1)
        reported = values(grows, "memory_bytes")[-1]
        for name in ("spin", "end"):
            pool.write(name, "")
        eventually(lambda: story(grows)["job"]["outcome"] == "succeeded")
        ads = pool.history(AP1, "ClusterId", "ResidentSetSize_RAW")
        (peak,) = (1024 * ad["ResidentSetSize_RAW"] for ad in ads if ad["ClusterId"] == grows)
        assert reported == pytest.approx(peak, rel=0.05)
        assert max(values(grows, "memory_bytes")) == pytest.approx(peak, rel=0.01)
        assert (story(grows)["activity"], kinds(grows)) == (None, [])
        server.stop()
