from collections import Counter

import pytest

from tests.support.command import condorscope_json
from tests.support.needs import eventually, eventually_passes
from tests.support.pool import AP1, AP2

SETTINGS = """
JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history
Site = "Basement"
STARTD_ATTRS = Site
"""


def test_core_hours_are_those_of_condor_history(new_pool, serve):
    with new_pool(SETTINGS) as pool:
        server = serve("--interval", 0.5, environment=pool.environment)
        pool.submit("alice", AP1, 3, 'MY.ProjectName="Stars"', arguments=2, request_cpus=2)
        pool.submit("bob", AP2, 1, arguments=3, accounting_group="cells", request_gpus=1)
        pool.submit("bob", AP1, 1, arguments=2, universe="local")
        pool.wait_until_drained()
        for schedd in (AP1, AP2):
            cluster = pool.submit("carol", schedd, 1, arguments=6, request_cpus=3)
            running = f"ClusterId == {cluster} && time() - JobCurrentStartDate >= 2"
            ask = ("condor_q", "-name", schedd, "-allusers", "-af", "Owner", "-constraint")
            eventually(lambda ask=ask, running=running: pool.run(*ask, running))
            pool.run("condor_vacate_job", "-name", schedd, "-fast", cluster)
        pool.wait_until_drained()
        wanted = ("Owner", "JobUniverse", "CpusProvisioned", "RemoteWallClockTime", "CommittedTime")
        hours, lost = Counter(), Counter()
        for schedd in (AP1, AP2):
            for ad in (ad for ad in pool.history(schedd, *wanted) if ad["JobUniverse"] == 5):
                hours[ad["Owner"]] += ad["CpusProvisioned"] * ad["RemoteWallClockTime"] / 3600
                if ad["Owner"] == "carol":
                    lost[schedd] = 3 * (ad["RemoteWallClockTime"] - ad["CommittedTime"]) / 3600
        assert min(lost.values()) > 0

        def by(kind, field="core_hours"):
            return {row["name"]: row[field] for row in server.api("usage", by=kind)["rows"]}

        def agree():
            assert by("site") == pytest.approx({"Basement": hours.total()}, abs=1e-8)

        # Until then a job can count from the queue, and leave it a moment before it is stored.
        eventually(lambda: server.api("jobs", outcome="succeeded")["found"] == 7)
        eventually_passes(agree, 20)
        assert by("owner") == pytest.approx(dict(hours), abs=1e-8)
        assert by("project", "jobs") == {"Stars": 3, "cells": 1, "(unknown)": 2}
        total = condorscope_json("report", "--server", server.url)["total"]
        assert total["wasted_core_hours"] == pytest.approx(lost.total(), abs=1e-8)
        assert total["gpu_hours"] == pytest.approx(hours["bob"], abs=1e-8)
        assert by("site", "contributed_core_hours")["Basement"] > hours.total()
