"""Seeded policies and jobs for a real pool, to try the verdicts of `why` on.

Many cases share one pool and its negotiation cycles. Each has slots, users and limits of its own,
and the START of its slots keeps the other cases' jobs out. The generator does not know what will
run: the pool decides that.
"""

import random
from dataclasses import dataclass, field

# A cycle runs only when a test asks for one.
STEPPED_NEGOTIATOR = """
NEGOTIATOR_INTERVAL = 3600
NEGOTIATOR_CYCLE_DELAY = 0
NEGOTIATOR_MIN_INTERVAL = 0
NEGOTIATOR_UPDATE_AFTER_CYCLE = true
SUBMIT_SEND_RESCHEDULE = false
SCHEDD_SEND_RESCHEDULE = false
SCHEDD_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 1
CURB_MATCHMAKING = false
STARTD_ATTRS = HasFileTransfer HasJobDeferral Rack
HasFileTransfer = true
HasJobDeferral = true
Rack = "north"
MAX_SLOT_TYPES = 200
"""
STARTS = ('TARGET.Team =?= "red"', "TARGET.RequestCpus >= 2", "TARGET.RequestMemory < 600", "false")
REQUIREMENTS = (
    *('Rack == "north"', "TARGET.Memory >= 1000", 'OpSys == "LINUX"', "TotalSlotCpus <= 2"),
    *('Rack == "nort"', "HasFileTransfr", "TARGET.TotalSlotCpus > 40", "NoSuchThing == 3"),
)
MEMORY = (
    *(200, 500, 700, 1024, 1500, 3000, 90000, "TARGET.Memory * 2", "Unset * 2", "256 * 2"),
    *("ifThenElse(MemoryUsage is undefined, 80000, MemoryUsage)", "ifThenElse(Big =?= 1, 9, 300)"),
)
DISK = ("900000G", "MAX({ 1024, 900000000 }) * 1024", "MAX({ 2, 20 }) * 1024")
PREEMPTION = ("false", "RemoteUserPrio > SubmitterUserPrio * 1.2", 'TARGET.Team =?= "red"')


@dataclass
class Submission:
    owner: str
    count: int
    commands: dict


@dataclass
class Case:
    """`running` start before `asked` are submitted, whose verdicts are then checked."""

    number: int
    settings: list = field(default_factory=list)
    groups: list = field(default_factory=list)
    # The commands of an admin, to run before any job is asked about.
    admin: list = field(default_factory=list)
    running: list = field(default_factory=list)
    asked: list = field(default_factory=list)


class PolicyGenerator:
    def __init__(self, seed, cases, has_user_caps):
        self.dice, self.has_user_caps = random.Random(seed), has_user_caps
        self.slots = []
        self.cases = [self._case(number) for number in range(cases)]
        self.settings = "\n".join(self._pool_settings())

    def _chance(self, probability):
        return self.dice.random() < probability

    def _pool_settings(self):
        yield STEPPED_NEGOTIATOR
        yield f"NUM_CPUS = {sum(cores for cores, _ in self.slots)}"
        yield f"MEMORY = {sum(memory for _, memory in self.slots)}"
        yield f"GROUP_NAMES = {', '.join(name for case in self.cases for name in case.groups)}"
        yield f"PREEMPTION_REQUIREMENTS = {self.dice.choice(PREEMPTION)}"
        yield f"NEGOTIATOR_CONSIDER_PREEMPTION = {self._chance(0.85)}"
        yield "MAX_RUNNING_SCHEDULER_JOBS_PER_OWNER = 1"
        for setting in (
            "START_SCHEDULER_UNIVERSE = TARGET.Barred =!= 1 && TotalSchedulerJobsRunning < 50",
            "START_LOCAL_UNIVERSE = TARGET.Barred =!= 1",
        ):
            yield setting
        for setting in (
            "START_VANILLA_UNIVERSE = JOB.Barred =!= 1 && (JOB.Few =!= 1 || OWNER.JobsRunning < 1)",
            "NEGOTIATOR_JOB_CONSTRAINT = Barred =!= 2",
            f"NEGOTIATOR_SLOT_CONSTRAINT = SlotID != {self.dice.randint(1, len(self.slots))}",
        ):
            if self._chance(0.6):
                yield setting
        for case in self.cases:
            yield from case.settings

    def _slot(self, case, start, rank):
        """Adds a slot, and returns its SlotID."""
        is_partitionable = self._chance(0.6)
        cores = self.dice.choice((2, 3, 4) if is_partitionable else (1, 1, 2))
        self.slots.append((cores, memory := cores * self.dice.choice((512, 1024))))
        number = len(self.slots)
        case.settings += [
            f"NUM_SLOTS_TYPE_{number} = 1",
            f"SLOT_TYPE_{number} = cpus={cores}, memory={memory}, disk=1%, gpus=0",
            f"SLOT_TYPE_{number}_PARTITIONABLE = {is_partitionable}",
            f"SLOT_TYPE_{number}_START = TARGET.Case =?= {case.number} && ({start})",
            f"SLOT_TYPE_{number}_RANK = {rank}",
        ]
        return number

    def _case(self, number):
        case, dice, user = Case(number), self.dice, f"user{number}"
        if self._chance(0.07):
            return self._on_access_point(case, user)
        start = f"TARGET.First =?= 1 || {dice.choice(STARTS)}" if self._chance(0.2) else "true"
        rank = "TARGET.First =!= 1" if self._chance(0.3) else "0"
        slots = [self._slot(case, start, rank) for _ in range(dice.choice((1, 1, 2)))]
        place = f"member(TARGET.SlotID, {{{', '.join(map(str, slots))}}})"
        usual = {"MY.Case": number, "request_disk": "10M", "request_memory": 256}
        first = usual | {"MY.First": 1, "requirements": f"TARGET.SlotID == {slots[0]}"}
        asked = usual | self._wishes(place)
        if self._chance(0.4):
            shared = self._limit(case, user)
            asked |= shared
            if self._chance(0.7):
                case.running.append(Submission(user, 1, first | shared))
        elif self._chance(0.8):
            # Another user fills the first slot, or some of it.
            cores = self.slots[slots[0] - 1][0] - dice.choice((0, 0, 0, 1)) or 1
            case.running.append(Submission(f"other{number}", 1, first | {"request_cpus": cores}))
            factor = dice.choice((1000, 100000))
            case.admin.append(["condor_userprio", "-setfactor", f"other{number}@localhost", factor])
        case.asked.append(Submission(user, dice.choice((1, 1, 2, 4)), asked))
        if self._chance(0.12):
            case.asked.append(Submission(f"rival{number}", 1, usual | {"requirements": place}))
        return case

    def _wishes(self, place):
        dice, wishes = self.dice, {"requirements": place}
        for probability, command, values in (
            (0.25, "request_cpus", (1, 2, 2, 3, 64, "1 + 1")),
            (0.22, "request_memory", MEMORY),
            (0.06, "request_disk", DISK),
            (0.15, "requirements", [f"{clause} && {place}" for clause in REQUIREMENTS]),
            (0.4, "MY.Team", ('"red"', '"red"', '"blue"')),
            (0.1, "MY.Barred", (1, 2)),
            (0.06, "MY.Few", (1,)),
            (0.04, "hold", ("true",)),
            (0.02, "deferral_time", ("time() + 9000",)),
        ):
            if self._chance(probability):
                wishes[command] = dice.choice(values)
        return wishes

    def _limit(self, case, user):
        """Sets one limit of one or two jobs, and returns the submit commands that fall under it."""
        kinds = ["concurrency", "quota", "parent quota", "ceiling"]
        kind = self.dice.choice(kinds + ["user cap", "project cap"] * self.has_user_caps)
        most, name = self.dice.choice((1, 1, 2, 3)), f"limit{case.number}"
        if kind == "concurrency":
            case.settings.append(f"{name}_LIMIT = {most}")
            return {"concurrency_limits": name}
        if kind == "ceiling":
            case.admin.append(["condor_userprio", "-setceiling", f"{user}@localhost", most])
            return {}
        if kind.endswith("cap"):
            whose = [f"{user}@localhost"] if kind == "user cap" else ["-projects", name]
            case.admin.append(["condor_qusers", "-add", *whose])
            case.admin.append(["condor_qusers", "-edit", *whose, f"MaxJobsRunning={most}"])
            return {"MY.ProjectName": f'"{name}"'}
        case.groups.append(name)
        case.settings.append(f"GROUP_QUOTA_{name} = {most}")
        if kind == "quota":
            return {"accounting_group": name}
        case.groups.append(inner := f"{name}.inner")
        case.settings += [f"GROUP_QUOTA_{inner} = 1", f"GROUP_ACCEPT_SURPLUS_{inner} = true"]
        return {"accounting_group": inner}

    def _on_access_point(self, case, user):
        """Such a job starts before anyone can ask, so each of these has something against it."""
        commands = {"universe": self.dice.choice(("scheduler", "local"))}
        against = self.dice.choice(({"MY.Barred": 1}, {"requirements": 'OpSys == "DOS"'}, {}))
        if not against:
            commands = {"universe": "scheduler"}
            case.running.append(Submission(user, 1, commands))
        case.asked.append(Submission(user, 1, commands | against))
        return case
