"""Follows a tutorial of the manual on a real pool, as its reader would.

A block after "Save this as `NAME`:" becomes that file. In a `console` block, each line after `$ `
is run, and must print what stands below it. There, a line `...` stands for any lines.
"""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tests.support.command import AS_NOBODY, COMMAND, Server
from tests.support.needs import eventually_passes
from tests.support.pool import SCRIPT

_BLOCK = re.compile(
    r"(?:Save\s+this\s+as\s+`([^`]+)`[^`]*?)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE
)
_CONDORSCOPE = (*AS_NOBODY, *COMMAND)
_TOOLS = ("submit", "qedit", "config_val")
# These change nothing, so they can be repeated until the pool has caught up with the page.
_ONLY_READS = re.compile(r"condorscope (status|job|why|machines|problems|report|stats)\b|curl ")
# What differs from run to run. Counts, ids, names and words must all be as on the page.
_VARYING = {
    r"(?m)^The .* up to .* old\.$": "",
    r"\d{4}-\d\d-\d\d(?: \d\d:\d\d(?::\d\d)?)?": "DATE",
    r"<?\b\d+(?:\.\d+)? ?(?:ms|s|min)\b(?: \d+ s\b)?": "DURATION",
    r"<0\.01|\b0\.0\d\b": "FEW_HOURS",
    r"<?\b\d+%": "PERCENTAGE",
    r"\b[0-9a-f]{12}\b|\b[0-9a-f]{8}\b": "ID",
    r"\s+": " ",
}


def _steady(text):
    for pattern, name in _VARYING.items():
        text = re.sub(pattern, name, text)
    return text.strip()


def is_as_shown(printed, shown):
    parts = re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)
    return re.fullmatch(".*".join(re.escape(_steady(part)) for part in parts), _steady(printed))


class Reader(ExitStack):
    """A user in a shell on the pool's first access point. The pages call her alice.

    `places` maps the paths and addresses on the pages to those of this test.
    """

    def __init__(self, pool, home, places):
        super().__init__()
        self.pool, self.home = pool, home
        self.places = {
            "/home/alice/fit": str(pool.work),
            "/home/alice": str(home),
            "alice": "nobody",
            "127.0.0.1:9618": pool.address,
            **places,
        }
        programs = home / "bin"
        programs.mkdir(parents=True)
        shutil.chown(home, "nobody")
        self._program(programs / "condorscope", _CONDORSCOPE)
        for tool in _TOOLS:
            self._program(
                programs / f"condor_{tool}", [SCRIPT, "exec", pool.folder, f"condor_{tool}"]
            )
        self.environment = os.environ | pool.environment | pool.script_environment
        self.environment |= {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "HOME": str(home),
            "USER": "nobody",
            "LOGNAME": "nobody",
            "TZ": "UTC",
            "_CONDOR_SCHEDD_DAEMON_AD_FILE": str(pool.folder / "spool/.schedd_classad"),
        }

    @staticmethod
    def _program(path, command):
        path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        path.chmod(0o755)

    def _localized(self, text):
        for on_page, here in self.places.items():
            text = text.replace(on_page, here)
        return text

    def follow(self, page, after=None):
        """Carries out the page. `after` has a check to make after each of some commands."""
        for name, language, block in _BLOCK.findall(page.read_text()):
            if name:
                self._save(name, self._localized(block))
            elif language == "console":
                for step in re.split(r"^\$ ", self._localized(block), flags=re.MULTILINE)[1:]:
                    command, shown = step.split("\n", 1)
                    self._step(command, shown)
                    if check := (after or {}).get(command):
                        check()

    def _save(self, name, text):
        if name.startswith("~/"):
            path = Path(self.home, name[2:])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        else:
            self.pool.write(name, text)

    def _step(self, command, shown):
        def check():
            printed = self._serve() if command == "condorscope serve" else self._run(command)
            assert is_as_shown(printed, shown), f"$ {command}\n{printed}\nThe page has:\n{shown}"

        eventually_passes(check, 60 if _ONLY_READS.match(command) else 0, pause=1)

    def _serve(self):
        flags = ("--listen", self.places["127.0.0.1:9888"], "--interval", 3)
        server = Server(
            self.home / "server.log", *flags, environment=self.environment, command=_CONDORSCOPE
        )
        self.callback(server.stop)
        return server.log.read_text()

    def _run(self, command):
        done = subprocess.run(
            ["bash", "-c", command],
            cwd=self.pool.work,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=240,
        )
        # The pool's jobs run as nobody, and write beside these files.
        for path in self.pool.work.rglob("*"):
            shutil.chown(path, "nobody", "nogroup")
        return done.stdout
