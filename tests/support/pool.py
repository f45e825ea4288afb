"""A real HTCondor pool on loopback, driven by HTCondor's own tools."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.needs import eventually, free_port

SCRIPT = Path(__file__).with_name("real-pool")
AP1, AP2 = "ap1@localhost", "ap2@localhost"
# Each release of HTCondor, with the Debian suite that has it.
OLDEST, NEWEST = "23.9", "newest"
SUITES = {OLDEST: "trixie", NEWEST: "testing"}


def _installed(release):
    return Path(f"/var/cache/htcondor-{SUITES[release]}")


def can_run(release):
    return os.geteuid() == 0 and (_installed(release) / "usr/sbin/condor_master").exists()


class RealPool:
    def __init__(self, settings="", release=NEWEST):
        self.release, self.root = release, _installed(release)
        self.script_environment = {"POOL_SUITE": SUITES[release], "POOL_ROOT": str(self.root)}
        self.folder = Path(tempfile.mkdtemp(prefix="condorscope-pool-"))
        self.folder.chmod(0o755)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.work = self.folder / "work"
        self.environment = {"CONDOR_CONFIG": str(self.folder / "client.conf")}
        # The master then restarts a killed daemon in seconds, and notices a change at once.
        quick = "MASTER_BACKOFF_CONSTANT = 1\nMASTER_BACKOFF_CEILING = 2\n"
        (self.folder / "extra.conf").write_text(quick + settings)

    def __enter__(self):
        start = [SCRIPT, "start", self.folder, str(self.port)]
        subprocess.run(start, env=os.environ | self.script_environment, check=True)
        self.master = psutil.Process(int((self.folder / "master.pid").read_text()))
        return self

    def __exit__(self, *_):
        family = [self.master, *self.master.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.rmtree(self.root / self.folder.relative_to("/"), ignore_errors=True)

    def run(self, *command, owner=None, check=True):
        done = subprocess.run(
            [SCRIPT, "exec", self.folder, *map(str, command)],
            env={**os.environ, **self.script_environment, "AS": owner or ""},
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            cwd=self.work,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def write(self, name, content, mode=0o644):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        path.chmod(mode)
        for own in (path, path.parent):
            shutil.chown(own, "nobody", "nogroup")
        return path

    def submit(self, owner="alice", schedd=AP1, count=1, *lines, **commands):
        """Returns the cluster id. By default, each job sleeps for an hour."""
        commands = {"executable": "/bin/sleep", "arguments": 3600} | commands
        commands.setdefault("transfer_executable", "false")
        written = [*(f"{key}={value}" for key, value in commands.items()), *lines]
        said = self.run(
            "condor_submit", "-name", schedd, "-terse", *written, "-queue", count, owner=owner
        )
        return int(re.match(r"\d+", said)[0])

    def ads(self, *command, attributes=()):
        projection = ["-attributes", ",".join(attributes)] if attributes else []
        return json.loads(self.run(*command, "-json", *projection) or "[]")

    def queue(self, schedd, *attributes):
        return self.ads("condor_q", "-allusers", "-name", schedd, attributes=attributes)

    def history(self, schedd, *attributes):
        """From the files, which no cap limits."""
        files = self.folder.glob("spool/history*" if schedd == AP1 else "spool2/history*")
        each = (self.ads("condor_history", "-file", file, attributes=attributes) for file in files)
        return [ad for ads in each for ad in ads]

    def wait_until_drained(self, seconds=120):
        eventually(lambda: not any(self.queue(s, "ProcId") for s in (AP1, AP2)), seconds)

    def clear(self):
        for schedd in (AP1, AP2):
            self.run("condor_rm", "-name", schedd, "-all", check=False)
        self.wait_until_drained()
        eventually(lambda: "Claimed" not in self.run("condor_status", "-af", "State"))

    def daemon(self, program, local_name=None):
        def find():
            for child in self.master.children():
                with suppress(psutil.Error):
                    words = child.cmdline()
                    named = words[-1] if "-local-name" in words else None
                    if child.name() in (program, program[:15]) and named == local_name:
                        return child
            return False

        return eventually(find)

    def schedd(self, name):
        return self.daemon("condor_schedd", "SCHEDD2" if name == AP2 else None)

    @contextmanager
    def paused(self, process):
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    @contextmanager
    def killed(self, process):
        """It stays dead until the block ends, since the master is paused."""
        with self.paused(self.master):
            process.kill()
            yield


def submit_dag(pool, arguments, owner="dana", folder="."):
    """Returns the cluster of the DAGMan job."""
    said = pool.run("sh", "-c", f"cd {folder}; condor_submit_dag {arguments}", owner=owner)
    return int(re.search(r"cluster (\d+)", said)[1])
