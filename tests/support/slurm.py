"""Debian's Slurm on loopback, with one node."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.needs import eventually, free_port, need, program
from tests.support.services import running

_SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={control}
SlurmdPort={node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/control.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
NodeName=worker NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4096
PartitionName=long Nodes=worker Default=YES MaxTime=2-0
PartitionName=short Nodes=worker MaxTime=60
"""


@contextmanager
def slurm(folder, hidden):
    """Gives its clients' environment. Its worker does not see what is in `hidden`."""
    need(os.geteuid() == 0, "root, to run Slurm")
    programs = {
        name: program(name, name.replace("munged", "munge"))
        for name in ("munged", "slurmctld", "slurmd")
    }
    control, node, host = free_port(), free_port(), socket.gethostname().partition(".")[0]
    settings, log = folder / "slurm.conf", folder / "log"
    settings.write_text(_SETTINGS.format(folder=folder, control=control, node=node, host=host))
    (folder / "key").write_bytes(os.urandom(128))
    own = {"SLURM_CONF": str(settings)}
    environment = os.environ | own
    files = {"socket": "munge", "key-file": "key", "pid-file": "munge.pid", "seed-file": "seed"}
    munge = [
        programs["munged"],
        "-F",
        "--force",
        *(f"--{k}={folder / v}" for k, v in files.items()),
    ]
    hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', hidden]
    with ExitStack() as stack:
        stack.enter_context(running(munge, log))
        eventually((folder / "munge").exists)
        stack.enter_context(running([programs["slurmctld"], "-D"], log, control, env=environment))
        worker = [*hiding, programs["slurmd"], "-D", "-N", "worker"]
        stack.enter_context(running(worker, log, node, env=environment))
        ask = ["sinfo", "-h", "-o", "%T"]
        eventually(lambda: subprocess.check_output(ask, env=environment).startswith(b"idle"))
        yield own
