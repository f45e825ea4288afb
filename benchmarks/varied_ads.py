"""A seeded history of ads as varied as a grid's: many users, machines, paths and figures."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

USERS, PROJECTS, SITES, MACHINES = 800, 500, 100, 5000
FIRST_SECOND, SECONDS_APART = 1_767_225_600, 3
_CLUSTERS_AT_ONCE = 40
_ALWAYS = """\
BlockReads = 0
BlockWrites = 0
CommittedSuspensionTime = 0
CondorPlatform = "$CondorPlatform: X86_64-AlmaLinux_9.4 $"
CondorVersion = "$CondorVersion: 23.9.6 2024-08-08 BuildID: 748275 PackageID: 23.9.6-1 $"
CumulativeSuspensionTime = 0
CurrentHosts = 0
ExitStatus = 0
FileSystemDomain = "grid.example.org"
In = "/dev/null"
JobCurrentReconnectAttempt = undefined
JobLeaseDuration = 2400
JobNotification = 0
JobPrio = 0
JobSubmitMethod = 0
JobUniverse = 5
LastJobStatus = 2
LastSuspensionTime = 0
LeaveJobInQueue = false
MaxHosts = 1
MemoryUsage = ((ResidentSetSize + 1023) / 1024)
MinHosts = 1
MyType = "Job"
NumCkpts = 0
NumCkpts_RAW = 0
NumRestarts = 0
NumSystemHolds = 0
OrigMaxHosts = 1
Rank = 0.0
RequestDisk = DiskUsage
ShouldTransferFiles = "YES"
StreamErr = false
StreamOut = false
TargetType = "Machine"
TerminationPending = true
TotalSuspensions = 0
TransferIn = false
TransferInputStats = [  ]
TransferOutputStats = [  ]
WhenToTransferOutput = "ON_EXIT"
"""


def _rounded_up(size: int) -> int:
    step = max(1, int(10 ** (len(str(size)) - 1)) // 4)
    return -(-size // step) * step


def _cluster(dice: random.Random, cluster: int, clock: Callable[[], int]) -> Iterator[str]:
    submitted = clock() - 40_000 - dice.randrange(9999)
    user = int(USERS * dice.random() ** 3)
    owner, size = f"user{user}", int(dice.lognormvariate(3, 1.5)) + 1
    folder = f"/home/{owner}/campaign{dice.randrange(99)}/{dice.getrandbits(32):08x}"
    cores, memory = dice.choice((1, 1, 1, 2, 4, 8)), dice.choice((1024, 2048, 4096, 16384))
    schedd, length = f"ap{user % 6}.grid.example.org", dice.lognormvariate(7, 1.2)
    shared = _ALWAYS + (
        f'ClusterId = {cluster}\nCmd = "{folder}/run{dice.randrange(30)}.sh"\nIwd = "{folder}"\n'
        f'Owner = "{owner}"\nUser = "{owner}@grid.example.org"\nUserLog = "{folder}/jobs.log"\n'
        f'ProjectName = "Project{user % PROJECTS}"\n'
        f"QDate = {submitted}\nTotalSubmitProcs = {size}\n"
        f"RequestCpus = {cores}\nCpusProvisioned = {cores}\nMachineAttrCpus0 = {cores}\n"
        f"MachineAttrSlotWeight0 = {cores}\n"
        f"RequestMemory = {memory}\nMemoryProvisioned = {memory}\n"
        f'Environment = "RUN={cluster} OMP_NUM_THREADS={cores}"\nJobSubmitFile = "run.sub"\n'
        f'Requirements = (TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") && (TARGET.Disk >= '
        f"RequestDisk) "
        f"&& (TARGET.Memory >= RequestMemory) && (TARGET.Mips > {dice.randrange(50)})\n"
        f'Note{user % 40} = "batch {dice.randrange(999)}"\n'
    )
    for proc in range(size):
        machine, wall = dice.randrange(MACHINES), int(length * dice.uniform(0.5, 1.5)) + 1
        lost = dice.randrange(wall) if dice.random() < 0.1 else 0
        cpu, resident = int(wall * cores * dice.random()), dice.randrange(memory * 1100) + 1
        disk, starts = dice.randrange(1, 5_000_000), 1 + bool(lost)
        code = dice.choice((1, 2, 127)) if dice.random() < 0.08 else 0
        end = clock()
        address = f"10.0.{machine // 250}.{machine % 250}"
        start, system = end - wall, cpu // 50
        yield shared + (
            f'ProcId = {proc}\nGlobalJobId = "{schedd}#{cluster}.{proc}#{submitted}"\n'
            f'Args = "--part {proc} --seed {dice.getrandbits(30)}"\n'
            f'Out = "out/{cluster}.{proc}.out"\nErr = "out/{cluster}.{proc}.err"\n'
            f'LastRemoteHost = "slot1_{dice.randrange(1, 64)}@node{machine}.example.org"\n'
            f'MachineAttrGLIDEIN_ResourceName0 = "Site{machine % SITES}"\n'
            f'StartdPrincipal = "execute-side@matchsession/{address}"\n'
            f'LastPublicClaimId = "<{address}:9618?addrs={address}-9618&noUDP&sock=startd>'
            f'#{FIRST_SECOND - machine * 977}#{dice.randrange(9999)}#..."\n'
            f"JobStatus = 4\nExitBySignal = false\nExitCode = {code}\nCompletionDate = {end}\n"
            f"EnteredCurrentStatus = {end}\n"
            f"JobFinishedHookDone = {end}\nLastJobLeaseRenewal = {end}\n"
            f'ToE = [ Who = "itself"; How = "OF_ITS_OWN_ACCORD"; When = {end}; '
            f"ExitCode = {code} ]\n"
            f"JobStartDate = {start - lost}\n"
            f"JobCurrentStartDate = {start}\nLastMatchTime = {start}\n"
            f"JobCurrentStartExecutingDate = {start + dice.randrange(9)}\n"
            f"NumJobStarts = {starts}\nNumShadowStarts = {starts}\nJobRunCount = {starts}\n"
            f"NumJobMatches = {starts}\nNumJobCompletions = 1\nActivationDuration = {wall}\n"
            f"RemoteWallClockTime = {wall + lost}.0\nLastRemoteWallClockTime = {wall}.0\n"
            f"CommittedTime = {wall}\nCommittedSlotTime = {wall * cores}.0\n"
            f"CumulativeSlotTime = {(wall + lost) * cores}.0\nStatsLifetimeStarter = {wall}\n"
            f"RemoteUserCpu = {cpu}.0\nCumulativeRemoteUserCpu = {cpu + lost // 2}.0\n"
            f"RemoteSysCpu = {system}.0\nCumulativeRemoteSysCpu = {system}.0\n"
            f"CpusUsage = {cpu / wall + dice.random() / 100}\n"
            f"ResidentSetSize_RAW = {resident}\nResidentSetSize = {_rounded_up(resident)}\n"
            f"ImageSize_RAW = {resident + dice.randrange(99999)}\n"
            f"ImageSize = {_rounded_up(resident)}\n"
            f"DiskUsage_RAW = {disk}\nDiskUsage = {_rounded_up(disk)}\n"
            f"DiskProvisioned = {disk + dice.randrange(99999)}\n"
            f"BytesSent = {dice.randrange(10**8)}.0\nBytesRecvd = {dice.randrange(10**7)}.0\n"
            f'*** ClusterId = {cluster} ProcId = {proc} Owner = "{owner}" CompletionDate = {end}\n'
        )


def write_history(path: Path, jobs: int) -> None:
    dice = random.Random(1)
    running: list[Iterator[str]] = []
    clusters = written = 0

    def clock() -> int:
        return FIRST_SECOND + written * SECONDS_APART

    with path.open("w") as file:
        while written < jobs:
            while len(running) < _CLUSTERS_AT_ONCE:
                clusters += 1
                running.append(_cluster(dice, clusters, clock))
            cluster = dice.choice(running)
            if ad := next(cluster, None):
                file.write(ad)
                written += 1
            else:
                running.remove(cluster)
