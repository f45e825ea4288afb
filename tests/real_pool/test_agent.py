import random
import time
from contextlib import contextmanager
from urllib.parse import quote

import pytest

from tests.support.command import COMMAND, condorscope
from tests.support.needs import eventually, eventually_passes, free_port
from tests.support.pool import AP1, AP2
from tests.support.services import running

# With smaller files the schedd rotates twice in a second, and overwrites one of them.
SETTINGS = "HISTORY_HELPER_MAX_HISTORY = 10\nMAX_HISTORY_LOG = 400000\nMAX_HISTORY_ROTATIONS = 50\n"


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool(SETTINGS) as started:
        yield started


class Site:
    """A server that can read no file of the access point, and an agent that can."""

    def __init__(self, pool, serve, folder):
        self._pool, self._serve, self.folder = pool, serve, folder
        self._address, self.tokens = f"127.0.0.1:{free_port()}", {}
        for name in ("alice", "bob", "root"):
            self.tokens[name] = condorscope("token", "create", name, "--user", name).stdout.strip()
        (folder / "token").write_text(condorscope("token", "create", "ap", "--agent", AP1).stdout)
        (folder / "agent.toml").write_text(f"""
            server = "{self._address}"
            token_file = "{folder}/token"
            history.files = {{ "{AP1}" = "{pool.folder}/spool/history" }}
            files = {{ folders = ["{pool.work}"], accounts = {{ "*" = "nobody" }} }}""")
        self.start()

    def start(self):
        own = {"CONDORSCOPE_HISTORY_REMOTE_ONLY": "true", "CONDORSCOPE_SIGN_IN_ADMINS": "root"}
        options = "--listen", self._address, "--interval", 2, "--access", "users"
        self.server = self._serve(*options, environment=own | self._pool.environment)

    def ask(self, login, path):
        headers = {"Authorization": f"Bearer {self.tokens[login]}"}
        return self.server.http.get(f"/api/v1/{path}", headers=headers)

    @contextmanager
    def agent(self):
        """It ends with SIGKILL."""
        command = [*COMMAND, "agent", "--config", self.folder / "agent.toml"]
        with running(command, self.folder / "agent.log") as process:
            yield process
        assert "Traceback" not in (self.folder / "agent.log").read_text()


@pytest.fixture
def site(pool, serve, tmp_path):
    return Site(pool, serve, tmp_path)


def test_an_agent_killed_at_random_delivers_every_job_once(pool, site):
    def end_jobs(count):
        pool.run("condor_rm", "-name", AP1, pool.submit("alice", AP1, count, hold="true"))

    def whole():
        found = site.ask("root", "jobs?limit=10000&outcome=removed").json()
        expected = sorted(ad["GlobalJobId"] for ad in pool.history(AP1, "GlobalJobId"))
        assert sorted(job["global_job_id"] for job in found["jobs"]) == expected
        assert found["history"]["gaps"] == []

    def history():
        return site.ask("root", "status").json()["history"]

    # Only what is missed after a first pass is a gap, and only if the jobs end between two passes.
    eventually(lambda: history()["behind"] == [])
    site.server.stop()
    end_jobs(60)
    pool.wait_until_drained()
    site.start()
    eventually(lambda: history()["gaps"])
    dice = random.Random(1)
    for turn in range(5):
        with site.agent():
            end_jobs(40)
            time.sleep(dice.uniform(1, 7))
            if turn == 2:
                site.server.process.kill()
                end_jobs(40)
                site.start()
        end_jobs(30)
    pool.wait_until_drained()
    with site.agent() as agent:
        eventually_passes(whole, 90)
        site.server.stop()
        end_jobs(50)
        pool.wait_until_drained()
        site.start()
        eventually_passes(whole, 90)
        agent.terminate()
        assert agent.wait(30) == 0
    assert len(pool.history(AP1, "GlobalJobId")) == 60 + 5 * 70 + 40 + 50
    assert len(list(pool.folder.glob("spool/history.*"))) > 1


def test_a_user_reads_their_own_files_through_it_and_nobody_elses(pool, site):
    pool.write("say.sub", "executable = /bin/echo\narguments = my result\noutput = said\nqueue\n")
    pool.write("one.dag", "JOB first say.sub\nJOB later say.sub\nPARENT first CHILD later\n")
    pool.run("condor_submit_dag", "one.dag", owner="alice")
    (pool.work / "roots").write_text("root's own")
    for path in (pool.work / "roots", "/etc/passwd"):
        cluster = pool.submit("bob", AP1, 1, hold="true")
        pool.run("condor_qedit", "-name", AP1, cluster, "Out", f'"{path}"')
    pool.submit("bob", AP2, 1, hold="true", output="said")

    def jobs(query, count):
        found = site.ask("root", f"jobs?{query}").json()["jobs"]
        return len(found) == count and found

    def log(login, job):
        return site.ask(login, f"logs/{quote(job['global_job_id'], safe='')}?file=stdout")

    own = eventually(lambda: jobs("outcome=succeeded&role=work", 2), 120)[0]
    assert "files.folders" in log("alice", own).json()["refusal"]
    with site.agent():
        eventually(lambda: bool(log("alice", own).json()["page"]))
        assert log("alice", own).json()["page"]["text"] == "my result\n"
        assert log("bob", own).status_code == 403
        # `doctor` learns from the server that one of the two schedds has an agent.
        said = condorscope("doctor", environment=pool.environment).stdout
        assert f"no DAG's graph of {AP2} " in " ".join(said.split())
        bobs = eventually(lambda: jobs("owner=bob", 3))
        refusals = sorted(log("bob", job).json()["refusal"] for job in bobs)
        for refusal, words in zip(
            refusals, ("not under", "not belong", "reads no job's files"), strict=True
        ):
            assert words in refusal
        dag = site.ask("alice", f"workflows/{AP1}/{own['workflow_id']}").json()
        assert (dag["source"], dag["workflow"]["critical_path"]) == ("files", ["first", "later"])
    pool.clear()
