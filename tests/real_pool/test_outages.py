"""Walks every route and command under each outage, before and after the server's own restart.

An answer that could lack something must name the source that is out, and none may still show what
only that source could tell. Routes and commands are found by themselves, so new ones are covered.
"""

import json
import re
import signal
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from html import unescape
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from condorscope.cli.main import make_app
from condorscope.model.caveats import CAVEATS_HEADER
from condorscope.model.errors import UserError
from condorscope.web import context
from tests.support.command import condorscope
from tests.support.needs import eventually, eventually_passes
from tests.support.opensearch import OpenSearch
from tests.support.pages import GET_ROUTES
from tests.support.pool import AP1, AP2

# A value for each parameter of a path. The path's first part tells a name's meanings apart.
PARAMETERS = {
    "form": "csv",
    "owner": "alice",
    "schedd": AP2,
    "machines/name": "localhost",
    "schedds/name": AP2,
    "problem_id": "0",
    "name": "unknown",
    "workflows/key": "batch:alice:canary",
    "key": "2.0",
}
QUERY = {"machine": "localhost", "schedd": AP2, "q": "cana"}
# Clusters 1 to 3 of the second schedd have finished, run, and wait for the running one's cores.
COMMANDS = {
    "status": [["status", "alice"], ["status", "--all", "--json"]],
    "job": [["job", "2.0", "--schedd", AP2], ["job", "3.0", "--schedd", AP2, "--json"]],
    "wait": [["wait", "3", "--schedd", AP2, "--timeout", "0"]],
    "jobs": [["jobs"], ["jobs", "--json"], ["jobs", "--csv"]],
    "stats": [["stats", "--by", "Owner"]],
    "why": [["why", "2.0", "--schedd", AP2], ["why", "3.0", "--schedd", AP2, "--json"]],
    "dag": [["dag", "2", "--schedd", AP2]],
    "failures": [["failures"], ["failures", "--json"]],
    "problems": [["problems"], ["problems", "--all", "--json"]],
    "report": [["report"], ["report", "--csv"]],
    "waste": [["waste"], ["waste", "--json"]],
    "digest": [["digest"], ["digest", "--json"]],
    "machines": [["machines"], ["machines", "Cpus > 0", "--csv"]],
}
# With no server these ask the daemons themselves.
DIRECT = [["why", "2.0", "--schedd", AP2], ["why", "3.0", "--schedd", AP2], ["doctor"]]
DIRECT += [["check", Path(__file__).parents[1] / "data/sleep.sub", "--deadline", 3]]
DIRECT += [["status", "alice"], ["job", "3.0", "--schedd", AP2], ["jobs"], ["machines", "--json"]]
SHOW_NO_POOL = {
    *("serve", "agent", "import", "backup", "verify", "migrate", "monitoring"),
    *("notify", "login", "logout", "user", "token", "who", "gpu", "site-check", "silence"),
}


@dataclass(frozen=True)
class Outage:
    # How an answer names it.
    mark: str
    # What only the source that is out could tell.
    old: str
    # The series that says so, and a series that must then be gone or zero.
    alarm: str
    figure: str


FREE_SLOTS = (
    r'"free_cores": ?[1-9]|[1-9] cores? free|'
    r'"(will_start|busy)",\s*"cause": ?"(?!machines_down)'
)
OUTAGES = {
    "collector": Outage(
        r"slots of lab cannot|Pool lab is (down|stale)|lab (are missing )?\(connection refused",
        FREE_SLOTS,
        r'source_up\{.*kind="slots".*\} 0',
        r"pool_capacity_cores\S* [1-9]",
    ),
    "schedd": Outage(
        rf"{AP2}[^.]{{0,60}}(cannot|is down|are missing|not be read)|cannot be read now: {AP2}",
        "waits-on-ap2",
        rf'schedd_up\{{.*"{AP2}"\}} 0',
        rf'htcondor_\w*jobs\w*\{{.*"{AP2}"',
    ),
    "startd": Outage(
        "stopped reporting|no longer reporting",
        FREE_SLOTS + "|not waiting: it is running",
        r"pool_machines_missing\S* 1",
        r"pool_capacity_cores\S* [1-9]",
    ),
    "store": Outage(
        "store cannot be used|can be stored|latest finished jobs",
        r"(?!)",
        r"\nhtcondor_store_up 0",
        r"\nhtcondor_store_up 1",
    ),
}


def address_of(route):
    def value(found):
        subject = route.path.removeprefix("/api/v1").split("/")[1]
        return PARAMETERS.get(f"{subject}/{found[1]}") or PARAMETERS[found[1]]

    return re.sub(r"\{(\w+)(:path)?\}", value, route.path)


def takes(dependant, *parameters):
    calls = [parameter.__metadata__[0].dependency for parameter in parameters]
    return dependant.call in calls or any(takes(d, *parameters) for d in dependant.dependencies)


def answers(server):
    """Yields each route, with the status and the words of its answer."""
    for route in GET_ROUTES:
        if not route.path.startswith(("/owner/", "/metrics", "/healthz", "/readyz")):
            query = {name: QUERY[name] for name in QUERY if name != "schedd" or "key" in route.path}
            query = {n: v for n, v in query.items() if n != "machine" or "blocks" in route.path}
            response = server.http.get(address_of(route), params=query, follow_redirects=True)
            caveats = json.loads(response.headers.get(CAVEATS_HEADER, "[]"))
            words = unescape(re.sub(r"<[^>]*>", "", response.text))
            words = " ".join([*words.split(), *(caveat["text"] for caveat in caveats)])
            yield route, response.status_code, words


def outputs(server):
    for arguments in (each for some in COMMANDS.values() for each in some):
        done = CliRunner().invoke(make_app(), [*arguments, "--server", server.url])
        assert done.exception is None or isinstance(done.exception, UserError | SystemExit)
        yield " ".join(arguments), f"{done.output} {done.exception or ''}"


def faults_under(name, server, healthy_statuses):
    outage, faults = OUTAGES[name], []
    eventually(lambda: re.search(outage.alarm, server.get("/metrics").text), 90)
    if name == "schedd":
        # Its history is read on a loop of its own, which notices up to an interval later.
        history_up = rf'source_up\{{.*kind="history".*"{AP2}".*\}} 1'
        eventually(lambda: not re.search(history_up, server.get("/metrics").text), 90)
    if shown := re.search(outage.figure, server.get("/metrics").text):
        faults.append(f"/metrics shows {shown[0]}")

    def judge(what, words, must_name_it):
        if must_name_it and not re.search(outage.mark, words):
            faults.append(f"{what} does not name the outage: {words[:300]}")
        if old := re.search(outage.old, words):
            faults.append(f"{what} shows {old[0]}")

    for route, status, words in answers(server):
        reads = (context.TheJobs,) if name == "store" else (context.TheJobs, context.TheSnapshot)
        if status not in (healthy_statuses[route.path], 503):
            faults.append(f"{route.path} answers {status}: {words[:300]}")
        could_lack = status == 503 or (status == 200 and takes(route.dependant, *reads))
        judge(route.path, words, could_lack)
    for command, words in outputs(server):
        # The machines' list takes nothing from the store.
        judge(command, words, not (name == "store" and command.startswith("machines")))
    return faults


@pytest.fixture(scope="module")
def pool(new_pool):
    with new_pool() as started:
        started.submit("alice", AP2, arguments=0, batch_name="done")
        started.wait_until_drained()
        started.submit("alice", AP2, request_cpus=10, batch_name="canary")
        eventually(lambda: "Busy" in started.run("condor_status", "-af", "Activity"))
        started.submit("alice", AP2, request_cpus=10, batch_name="waits-on-ap2")
        started.submit("bob", AP1, 2, hold="true")
        yield started


@contextmanager
def schedd_shut_down(pool):
    """A schedd that ends in good order takes its ad out of the collector."""
    with pool.paused(pool.master):
        pool.schedd(AP2).send_signal(signal.SIGQUIT)
        eventually(lambda: AP2 not in pool.run("condor_status", "-schedd", "-af", "Name"))
        yield


def test_each_command_is_walked_or_known_to_show_no_pool():
    assert set(get_command(make_app()).commands) == {*COMMANDS, *SHOW_NO_POOL, "doctor", "check"}


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", ["startd", "collector", "store", "schedd"])
def test_no_figure_is_old_or_partial_without_a_mark(pool, serve, tmp_path, name):
    with ExitStack() as stack:
        config = f'interval = 5\n[[pools]]\nname = "lab"\ncollectors = ["{pool.address}"]\n'
        if name == "store":
            opensearch = stack.enter_context(OpenSearch())
            config += f'[store]\nurl = "{opensearch.url}"\n'
        (tmp_path / "config.toml").write_text(config)
        arguments = "--config", tmp_path / "config.toml"
        server = serve(*arguments, environment=pool.environment)

        def healthy():
            response = server.get("/api/v1/jobs")
            assert CAVEATS_HEADER not in response.headers
            assert len(response.json()["jobs"]) == 5
            assert server.api("status")["slots"]["total"]["free_cores"] == 6

        eventually_passes(healthy, 120)
        before = list(answers(server))
        statuses = {route.path: status for route, status, _ in before}
        # Without the outage its signs must be there, or their absence would prove nothing.
        assert name == "store" or any(re.search(OUTAGES[name].old, words) for *_, words in before)
        assert statuses["/jobs/{key:path}"] == statuses["/workflows/{schedd}/{key:path}"] == 200

        if name == "store":
            opensearch.kill()
        elif name == "schedd":
            stack.enter_context(schedd_shut_down(pool))
        elif name == "startd":
            stack.enter_context(pool.paused(pool.daemon("condor_startd")))
        else:
            stack.enter_context(pool.killed(pool.daemon("condor_collector")))
        faults = faults_under(name, server, statuses)
        for command in DIRECT if name != "store" else ():
            done = condorscope(*command, environment=pool.environment, status=None)
            if re.search(OUTAGES[name].old + "|will start", done.stdout):
                faults.append(f"direct {command}: {done.stdout}")

        server.stop()
        server = serve(*arguments, environment=pool.environment)
        faults += (f"after a restart, {fault}" for fault in faults_under(name, server, statuses))
        assert not faults, "\n".join(faults)
