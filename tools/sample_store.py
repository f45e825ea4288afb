"""Writes a small store of each kind, for tests/data/stores.

It uses only commands and routes, so that it also works with the code of an earlier release.
"""

import json
import lzma
import re
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.support.ads import NOW, as_history, finished
from tests.support.command import Server, condorscope
from tests.support.needs import eventually
from tests.support.opensearch import OpenSearch
from tests.support.pool import AP1, OLDEST, RealPool

PASSWORD = "a sample password"
CASES = Path(__file__).parents[1] / "tests/data/cases"
# Enough for one file of ads, and some more that are still in the database.
IMPORTED = [
    *(finished(100, n) for n in range(4100)),
    finished(101, Owner="jane.doe", AccountingGroup="jane.doe", AcctGroupUser="jane.doe"),
    finished(102, Owner="jane.doe", AccountingGroup="group_physics.jane.doe"),
    finished(103, QDate=0, RemoteWallClockTime=float(NOW)),
    finished(104, MemoryProvisioned=4096, MemoryUsage=1024, ProjectName="sky.survey"),
]


def fill(folder: Path, config: Path) -> str:
    """Returns the secret of dana's token."""
    where = "--data", folder, "--config", config
    with RealPool("JOB_EPOCH_HISTORY = $(SPOOL)/epoch_history\n", OLDEST) as pool:
        files = f'files.folders = ["{pool.work}"]\nfiles.accounts = {{"*" = "nobody"}}\n'
        config.write_text(f'access = "users"\nsign_in.admins = ["dana"]\n{files}')
        for part in (IMPORTED[:4096], IMPORTED[4096:]):
            condorscope("import", *where, stdin=as_history(part).encode())
        condorscope("user", "add", "dana", *where, stdin=PASSWORD.encode())
        secret = condorscope(
            "token", "create", "sample", "--user", "dana", "--days", 3650, *where
        ).stdout.strip()
        for path in (CASES / "dags").iterdir():
            pool.write(path.name, path.read_text())
        said = pool.run("condor_submit_dag", "plain.dag", owner="dana")
        dag = "dag:" + re.findall(r"cluster (\d+)", said)[0]
        server = Server(
            folder.parent / "log", *where, "--interval", 2, environment=pool.environment
        )
        try:
            server.http.headers["Authorization"] = f"Bearer {secret}"
            pool.wait_until_drained()
            eventually(lambda: server.api("jobs", owner="dana", outcome="failed")["found"] == 2)
            share = {"schedd": AP1, "workflow": dag, "readers": ["erin"]}
            server.http.put("/api/v1/sharing", json=share).raise_for_status()
            pool.submit("dana")
            # Trends are sampled, and runs are kept, once a minute. That job gets a curve meanwhile.
            time.sleep(130)
        finally:
            server.stop()
    return secret


def indices_of(opensearch: OpenSearch) -> dict[str, object]:
    templates = opensearch.http.get("/_index_template/condorscope*").json()["index_templates"]
    names = opensearch.http.get("/condorscope*").json()
    return {
        "templates": {each["name"]: each["index_template"] for each in templates},
        "documents": {name: opensearch.documents(name) for name in names},
    }


def main(destination: Path) -> None:
    destination.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder, config = Path(scratch, "data"), Path(scratch, "config.toml")
        (destination / "token").write_text(fill(folder, config) + "\n")
        with tarfile.open(destination / "embedded.tar.xz", "w:xz") as archive:
            archive.add(folder, ".")
        with OpenSearch() as opensearch:
            config.write_text(f'store.url = "{opensearch.url}"\n')
            condorscope("migrate", "--data", folder, "--config", config)
            content = json.dumps(indices_of(opensearch)).encode()
        (destination / "opensearch.json.xz").write_bytes(lzma.compress(content))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
