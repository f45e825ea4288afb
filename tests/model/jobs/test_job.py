import pytest

from tests.support.ads import NOW, Expr, finished, job, row

MIB = 2**20


def fields(ad, *names):
    return tuple(row(ad)[name] for name in names)


def test_a_plain_job():
    ad = finished(12, 3, RequestCpus=2, CpusProvisioned=4, RequestGPUs=2, DockerImage="ubuntu")
    assert row(ad).items() >= {
        *{"job_id": "12.3", "schedd": "ap", "machine": "node1.example"}.items(),
        *{"outcome": "succeeded", "queue_wait_seconds": 400, "wall_seconds": 600}.items(),
        *{"cpu_seconds": 300, "cpu_efficiency": 300 / 600 / 4, "wasted_seconds": 0}.items(),
        *{"core_hours": round(4 * 600 / 3600, 9), "gpu_hours": 2 * 600 / 3600}.items(),
        *{"memory_requested_bytes": 1024 * MIB, "container_image": "ubuntu"}.items(),
    }


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ExitCode": 3, "ExitSignal": 15}, ("failed", 3, None)),
        ({"ExitBySignal": True, "ExitSignal": 11, "ExitCode": 0}, ("killed", None, 11)),
        ({"ExitCode": 3, "JobSuccessExitCode": 3}, ("succeeded", 3, None)),
        ({"ExitCode": None}, ("unknown", None, None)),
        ({"JobStatus": 3, "CompletionDate": 0}, ("removed", None, None)),
        ({"JobStatus": 3, "LastJobStatus": 4}, ("succeeded", 0, None)),
    ],
)
def test_outcomes(attributes, expected):
    assert fields(finished(**attributes), "outcome", "exit_code", "exit_signal") == expected


def test_no_wall_time_is_unknown_and_harms_nothing_else():
    names = ("wall_seconds", "core_hours", "cpu_efficiency", "wasted_seconds", "cpu_seconds")
    assert fields(finished(RemoteWallClockTime=None), *names) == (None, None, None, None, 300)


@pytest.mark.parametrize("completion", [None, 0])
def test_a_removed_job_ends_when_its_status_changed_and_its_time_is_lost(completion):
    ad = finished(
        JobStatus=3, CompletionDate=completion, CommittedTime=0, EnteredCurrentStatus=NOW + 5
    )
    assert fields(ad, "finished_at", "wasted_seconds") == (NOW + 5, 600)


def test_cpu_and_wall_time_cover_the_same_attempts():
    restarted = {"NumJobStarts": 3, "RemoteWallClockTime": 1000.0, "CommittedTime": 400}
    names = ("wall_seconds", "cpu_seconds", "cpu_efficiency", "wasted_seconds")
    assert fields(finished(**restarted, CumulativeRemoteUserCpu=900.0), *names) == (
        1000,
        900,
        0.9,
        600,
    )
    # With no cumulative figure, only the last attempt's CPU time is known.
    assert fields(finished(**restarted), *names) == (1000, None, 300 / 400, 600)


def test_suspended_time_is_left_out_of_efficiency():
    assert row(finished(CumulativeSuspensionTime=300))["cpu_efficiency"] == 1


def test_more_cpu_than_the_machine_could_give_is_flagged():
    ad = finished(RemoteUserCpu=6e4, MachineAttrDetectedCpus0=8)
    assert fields(ad, "cpu_implausible", "cpu_efficiency") == (True, None)


@pytest.mark.parametrize("attributes", [{"RoutedToJobId": "7.0"}, {"JobUniverse": 7}])
def test_a_routed_original_and_a_job_on_the_access_point_use_no_cores(attributes):
    assert row(finished(**attributes))["core_hours"] == 0


def test_memory_and_disk_are_unrounded_and_requests_are_evaluated():
    rounded = {
        "ResidentSetSize": 4750,
        "DiskUsage": 75,
        "MemoryUsage": Expr("((ResidentSetSize + 1023) / 1024)"),
        "RequestMemory": Expr("ifThenElse(MemoryUsage =!= undefined, MemoryUsage, 1)"),
        "RequestDisk": Expr("DiskUsage"),
    }
    names = [f"{r}_{part}_bytes" for r in ("memory", "disk") for part in ("used", "requested")]
    ad = finished(**rounded, ResidentSetSize_RAW=4540, DiskUsage_RAW=51)
    assert fields(ad, *names) == (4540 * 1024, 5 * MIB, 51 * 1024, 75 * 1024)
    assert row(finished(MemoryUsage=900))["memory_used_bytes"] == 900 * MIB
    assert row(finished())["memory_used_bytes"] is None


def test_a_running_job_counts_up_to_the_schedds_clock():
    ad = job(JobStatus=2, RemoteWallClockTime=50.0, ShadowBday=NOW - 70, ServerTime=NOW)
    assert fields(ad, "wall_seconds", "last_wall_seconds", "outcome") == (120, 70, None)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ProjectName": "P", "AcctGroup": "g", "MachineAttrGLIDEIN_Site0": "S"}, ("P", "S")),
        ({"AccountingGroup": "a.b.alice", "MATCH_EXP_JOBGLIDEIN_ResourceName": "R"}, ("a.b", "R")),
        ({"MATCH_EXP_JOBGLIDEIN_ResourceName": "$$(GLIDEIN_ResourceName)"}, (None, None)),
    ],
)
def test_project_and_site(attributes, expected):
    assert fields(finished(**attributes), "project", "site") == expected


@pytest.mark.parametrize(
    ("submitter", "owner", "group_user", "project"),
    [
        ("jane.doe", "jane.doe", "jane.doe", None),
        ("jane.doe", "portal", "jane.doe", None),
        ("jane.doe", "jdoe", None, None),
        ("jane", "portal", "jane", None),
        ("Jane", "jane", None, None),
        ("group_physics.jane.doe", "jane.doe", None, "group_physics"),
        ("group_physics.hep.jane.doe", "portal", "jane.doe", "group_physics.hep"),
        ("group_physics.jane.doe", "portal", None, "group_physics"),
        ("physics.mary-jane", "jane", None, None),
        ("group_physics", "jane", None, "group_physics"),
    ],
)
def test_no_part_of_a_users_name_becomes_a_project(submitter, owner, group_user, project):
    ad = finished(AccountingGroup=submitter, Owner=owner, AcctGroupUser=group_user)
    assert row(ad)["project"] == project


RUNNING = {"JobStatus": 2, "RemoteWallClockTime": 0.0, "ShadowBday": NOW - 900, "ServerTime": NOW}


@pytest.mark.parametrize(
    ("attributes", "so_far", "now"),
    [
        ({"RemoteUserCpu": 450.0, "CpusUsage": 0.0}, 450 / 900, 0),
        # The CPU time is that of the starter's last report, five minutes ago.
        ({"RemoteUserCpu": 600.0, "CpusUsage": 0.2, "StatsLifetimeStarter": 600}, 1, 0.2),
        ({"RemoteUserCpu": 0.0}, None, None),
        ({"CpusUsage": 0.9}, None, 0.9),
        (
            {"NumJobStarts": 2, "RemoteWallClockTime": 100.0, "RemoteUserCpu": 400.0}
            | {"CumulativeRemoteUserCpu": 500.0, "StatsLifetimeStarter": 5000},
            500 / 1000,
            None,
        ),
    ],
)
def test_a_running_jobs_mean_so_far_and_its_latest_sample_are_apart(attributes, so_far, now):
    ad = job(**RUNNING | attributes)
    assert fields(ad, "cpu_efficiency", "cpu_efficiency_now") == (so_far, now)
    idle = None if so_far is None else (1 - so_far) * row(ad)["wall_seconds"] / 3600
    assert row(ad)["idle_core_hours"] == pytest.approx(idle)


FOLLOWS_USE = Expr("ifThenElse(MemoryUsage =!= undefined, MemoryUsage, 4096)")


@pytest.mark.parametrize(
    ("attributes", "idle_mib_seconds"),
    [
        ({"RequestMemory": FOLLOWS_USE, "MemoryProvisioned": 4096}, 3072 * 600),
        ({"RequestMemory": FOLLOWS_USE}, None),
        ({"RequestMemory": Expr("MemoryProvisioned * 2"), "MemoryProvisioned": 2048}, 1024 * 600),
        # The first attempt took 500 s in a smaller slot.
        ({"MemoryProvisioned": 8192, "NumJobStarts": 2, "CommittedTime": 100}, 7168 * 100),
        ({"RequestMemory": 2048}, 1024 * 600),
    ],
)
def test_idle_memory_is_what_the_last_slot_had_less_the_peak(attributes, idle_mib_seconds):
    idle = row(finished(MemoryUsage=1024, **attributes))["idle_memory_byte_hours"]
    assert idle == (idle_mib_seconds and pytest.approx(idle_mib_seconds * MIB / 3600))


OLD_HOLD = {"LastHoldReason": "too big", "LastHoldReasonCode": 34, "ReleaseReason": "released"}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"JobStatus": 4, "LastJobStatus": 2}, (None, None, None)),
        ({"JobStatus": 2, "LastJobStatus": 1}, (None, None, None)),
        ({"JobStatus": 1, "LastJobStatus": 5}, ("released", None, None)),
        ({"JobStatus": 1, "LastJobStatus": 2, "VacateReason": "drain"}, ("drain", None, None)),
        ({"JobStatus": 3, "LastJobStatus": 2, "RemoveReason": "rm"}, ("rm", None, None)),
        (
            {"JobStatus": 3, "LastJobStatus": 5, "RemoveReason": "rm"},
            ("rm", "job_out_of_resources", "too big"),
        ),
        (
            {"JobStatus": 5, "HoldReason": "no group", "HoldReasonCode": 49},
            ("no group", "cannot_switch_primary_group", "no group"),
        ),
    ],
)
def test_the_reason_is_that_of_the_latest_event(attributes, expected):
    ad = job(**OLD_HOLD, **attributes)
    assert fields(ad, "reason", "hold_reason", "hold_message") == expected


IN_2096 = 4_000_000_000


@pytest.mark.parametrize(
    "attributes",
    [
        {"QDate": 0, "JobStartDate": 0, "RemoteWallClockTime": float(NOW)},
        {"JobStartDate": 60, "JobCurrentStartDate": 60},
        {"CompletionDate": IN_2096},
        {"RemoteWallClockTime": 30 * 86400.0},
        RUNNING | {"ShadowBday": 1, "JobCurrentStartDate": 1},
    ],
)
def test_an_impossible_time_is_flagged_and_adds_to_no_sum(attributes):
    found = row(finished(**attributes, RequestGPUs=1, MemoryUsage=1))
    assert found["time_implausible"]
    sums = [name for name in found if name.endswith("_hours") or "wall" in name]
    assert {name: found[name] for name in sums} == dict.fromkeys(sums)
    assert found["finished_at"] in (NOW, None)


def test_an_impossible_submission_spoils_only_the_wait():
    names = ("time_implausible", "queue_wait_seconds", "wall_seconds")
    assert fields(finished(QDate=5), *names) == (True, None, 600)
    assert fields(finished(), *names) == (False, 400, 600)
