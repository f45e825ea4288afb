"""A minimal Debian with no Python in it, to install packages into."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.needs import need

BASE = Path(os.environ.get("TEST_CLEAN_ROOT", "/var/cache/condorscope-tests/clean-root"))
PATH = "/usr/sbin:/usr/bin"
# No systemd runs there, so this notes what it is asked. It still enables and disables units.
_SYSTEMCTL = """#!/bin/sh
echo "$*" >>/systemctl.log
case "$*" in *enable*|*disable*) exec /usr/bin/systemctl --root=/ "$@" ;; esac
"""
# The mounts live in a private namespace, and vanish with the command.
_ENTER = 'mount --rbind /proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" "$@"'


class CleanRoot:
    def __init__(self, folder):
        how = f"debootstrap --variant=minbase --include=ca-certificates,systemd bookworm {BASE}"
        need(os.geteuid() == 0 and (BASE / "usr/bin/systemctl").exists(), f"root, and `{how}`")
        self.path = folder
        # debootstrap can leave /proc mounted there, and a copy of that would fill the disk.
        subprocess.run(["cp", "-a", "--one-file-system", BASE, folder], check=True)
        (folder / "run/systemd/system").mkdir(parents=True, exist_ok=True)
        (folder / "usr/sbin/systemctl").write_text(_SYSTEMCTL)
        (folder / "usr/sbin/systemctl").chmod(0o755)

    def __truediv__(self, name):
        return self.path / name

    def command(self, user="root"):
        """Returns the words that run what follows them in this root."""
        return [
            *("unshare", "--mount", "--propagation", "private", "sh", "-ec", _ENTER, self.path),
            *("setpriv", "--reset-env", f"--reuid={user}", "--regid=nogroup", "--clear-groups"),
            *("env", f"PATH={PATH}"),
        ]

    def run(self, *command, user="root", status=0):
        done = subprocess.run(
            [*self.command(user), *map(str, command)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        said = done.stdout + done.stderr
        assert done.returncode == status, said
        assert "Traceback" not in said, said
        return said

    def bring(self, file):
        """Copies a file in, and returns its path there."""
        shutil.copy(file, self / "tmp")
        return f"/tmp/{file.name}"

    def asked_of_systemd(self):
        """Returns what systemctl was asked since the last call."""
        log = self / "systemctl.log"
        asked = log.read_text()
        log.write_text("")
        return asked
