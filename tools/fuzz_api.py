"""Schemathesis against the API of a demo server of its own.

uv run --group fuzz python -m tools.fuzz_api [its flags, as --max-examples 200]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.command import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,"
CHECKS += "response_schema_conformance"


def main(flags: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder, "log"), "--demo", "--demo-cores", 100)
        command = [Path(sys.executable).with_name("schemathesis"), "run", "--checks", CHECKS]
        try:
            spec = f"{server.url}/api/v1/openapi.json"
            return subprocess.run([*command, spec, *flags], cwd=folder).returncode
        finally:
            # This fails on any traceback in its log.
            server.stop()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
