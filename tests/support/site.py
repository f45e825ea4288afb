"""`site-check`, run in a home folder of the test's own."""

import json

from tests.support.command import condorscope

PROBED = ["job_shape", "shared_home", "scratch_subfolders", "scratch_executables"]
# It is only parsed: nothing is sent to it.
PUBLIC = "192.0.0.9"


class Checked:
    def __init__(self, home, *arguments, environment=None, under=()):
        usual = ["--host", PUBLIC, "--min-space", 0.001, "--min-inodes", 10]
        environment = {"HOME": str(home), **(environment or {})}
        done = condorscope(
            "site-check",
            *usual,
            *arguments,
            "--json",
            environment=environment,
            status=None,
            under=under,
        )
        assert done.stdout, done.stderr
        found = json.loads(done.stdout)
        self.facts, self.checks = (
            found["facts"],
            {check["name"]: check for check in found["checks"]},
        )
        self.failed = {n: c["detail"] for n, c in self.checks.items() if c["status"] == "fail"}
        self.passed = {n for n, c in self.checks.items() if c["status"] == "pass"}
        assert done.returncode == bool(self.failed)
        assert all(check["fix"] for name, check in self.checks.items() if name not in self.passed)

    def fails(self, **said):
        assert self.failed.keys() == said.keys(), self.checks
        assert all(said[name] in detail for name, detail in self.failed.items()), self.failed
