"""Schemathesis against the API of a demo server of its own.

uv run --group fuzz python -m tools.fuzz_api [its flags, as --max-examples 200]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.command import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,"
CHECKS += "response_schema_conformance"


def sound_values(server: Server) -> dict[str, object]:
    """With these, a request gets past the first checks, to what the other parameters decide."""
    (job,) = server.api("jobs", status="idle", owner="astro", limit=1)["jobs"]
    values = {"key": job["global_job_id"], "name": "gpu002.demo.example", "pool": "demo"}
    values |= {"since": "2h", "until": "now", "time_zone": "UTC", "schedd": job["schedd"]}
    workflow = {"include-path": "/api/v1/workflows/{schedd}/{key}"}
    return {
        "parameters": values,
        "operations": [workflow | {"parameters": values | {"key": job["workflow_id"]}}],
    }


def as_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {as_toml(it)}" for key, it in value.items()) + "}"
    return f"[{', '.join(map(as_toml, value))}]" if isinstance(value, list) else json.dumps(value)


def main(flags: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        server, statuses = Server(Path(folder, "log"), "--demo", "--demo-cores", 100), []
        command = [Path(sys.executable).with_name("schemathesis"), "run", "--checks", CHECKS]
        command += [f"{server.url}/api/v1/openapi.json", *flags]
        try:
            for settings in ({}, sound_values(server)):
                lines = (f"{key} = {as_toml(value)}\n" for key, value in settings.items())
                Path(folder, "schemathesis.toml").write_text("".join(lines))
                statuses.append(subprocess.run(command, cwd=folder).returncode)
        finally:
            # This fails on any traceback in its log.
            server.stop()
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
