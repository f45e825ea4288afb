"""Every route under every role. The routes come from the application's own table."""

import re
import time
from importlib import import_module
from types import SimpleNamespace
from urllib.parse import quote

import httpx
import pytest

from condorscope import client
from condorscope.settings.schema import Settings
from condorscope.web.routes.modules import ROUTE_MODULES
from condorscope.web.routing import AuthenticatedRoute
from tests.support.ads import Expr, as_long, child, finished, job, parent
from tests.support.command import Server, condorscope, condorscope_json
from tests.support.needs import eventually, free_port

NOW = int(time.time())
# In all that only alice may see.
SECRET = "xyzzy"
PRIVATE = {
    "Cmd": f"/home/{SECRET}/{SECRET}.sh",
    "Args": SECRET,
    "Iwd": f"/home/{SECRET}",
    "Out": f"{SECRET}.out",
    "ContainerImage": f"{SECRET}.sif",
    "JobBatchName": f"{SECRET}.dag+1",
    "Requirements": Expr(f'TARGET.Machine == "{SECRET}"'),
    "ProjectName": "Stars",
    "QDate": NOW - 1000,
}
RAN = {"CompletionDate": NOW - 60, "EnteredCurrentStatus": NOW - 60, "RemoteUserCpu": 1.0}
RAN |= dict.fromkeys(("JobStartDate", "JobCurrentStartDate"), NOW - 660)
HELD = {"JobStatus": 5, "HoldReasonCode": 3, "HoldReason": f"{SECRET} at /{SECRET}/in"}
DAGMAN = {"JobUniverse": 7, "Cmd": "condor_dagman"}


def node(number, dag=1, **more):
    return finished(
        number, **PRIVATE | RAN | more, DAGManJobId=dag, DAGNodeName=f"{SECRET}{number}"
    )


FINISHED = [
    finished(1, **PRIVATE | RAN | DAGMAN),
    node(2, ExitCode=1),
    node(3, **DAGMAN),
    node(4, dag=3),
    finished(5, **PRIVATE | RAN | {"JobStatus": 3, "RemoveReason": SECRET}),
    finished(6, **RAN, Owner="bob", Cmd="/bin/bobs"),
]
QUEUED = [job(7, **PRIVATE), job(8, **PRIVATE | HELD, EnteredCurrentStatus=NOW - 60)]
KEYS = {ad["ClusterId"]: quote(ad["GlobalJobId"], safe="") for ad in FINISHED + QUEUED}
FILLINGS = {
    "{form}": ["csv"],
    "{schedd}/{key:path}": ["ap/dag:1", "ap/dag:3", "ap/cluster:5"],
    "{key:path}": [KEYS[2], KEYS[5], KEYS[7], KEYS[8]],
    "{owner:path}": ["alice"],
    "{name:path}": ["Stars", "node1.example"],
    "{token_id}": ["0"],
    "{subscription_id}": ["0"],
    "{key}": ["0"],
}
OPEN = ("/healthz", "/readyz", "/login", "/unsubscribe")
TOTALS = ("/", "/api/v1/status", "/api/v1/trends")
ACCOUNTING = ("usage", "report", "map", "contributors", "sites", "projects", "find")


def all_routes():
    names = ["store_owner", *(each.name for each in ROUTE_MODULES)]
    modules = [import_module(f"condorscope.web.routes.{name}") for name in names]
    return [route for module in modules for route in module.routes.routes]


def addresses(path):
    for name, values in FILLINGS.items():
        if name in path:
            return [path.replace(name, value) for value in values]
    return [path]


@pytest.fixture(scope="module", params=["queued", "stored"])
def site(tmp_path_factory, request):
    """The same jobs in a schedd's queue, or the finished ones in the store."""
    folder = tmp_path_factory.mktemp("roles")
    data, is_stored = ("--data", folder / "data"), request.param == "stored"
    slots = [parent(LastHeardFrom=NOW), child(LastHeardFrom=NOW)]
    (folder / "dump").write_text(as_long(FINISHED if is_stored else slots + QUEUED + FINISHED))
    if is_stored:
        condorscope("import", folder / "dump", *data)
    pool = ("--pool", f"127.0.0.1:{free_port()}") if is_stored else ("--replay", folder / "dump")
    (folder / "secret").write_text("only the proxy knows\n")
    (folder / "site.toml").write_text(f"""
        access = "proxy"
        [sign_in]
        proxies = ["127.0.0.1"]
        proxy_secret_file = "{folder}/secret"
        groups_header = "X-Groups"
        admins = ["@staff"]
        domains = ["uni.example"]
        owners."a.smith" = ["alice"]
        public = true""")
    server = Server(folder / "log", *pool, "--config", folder / "site.toml", *data)

    def named(login, groups=""):
        return {
            "X-Remote-User": login,
            "X-Groups": groups,
            "X-Proxy-Secret": "only the proxy knows",
        }

    def token(*kind):
        secret = condorscope("token", "create", "test", *kind, *data).stdout.strip()
        return {"Authorization": f"Bearer {secret}"}

    roles = {
        "admin": named("carol", "x;staff"),
        "owner": named("a.smith@UNI.example"),
        "other": named("bob", "lab"),
        "others token": token("--user", "bob"),
        "metrics": token("--metrics"),
        "agent": token("--agent", "ap"),
        "public": {},
        "bad token": {"Authorization": "Bearer cst_guess"},
    }

    def ask(role, path, method="GET", **more):
        return server.http.request(
            method, path, headers=roles[role] | more.pop("headers", {}), **more
        )

    eventually(lambda: ask("admin", "/api/v1/jobs").json()["found"] == (6 if is_stored else 8))
    # The stored jobs' pool is down, so a workflow that is not found may be in one of its queues.
    unknown = 503 if is_stored else 404
    yield SimpleNamespace(
        roles=roles,
        ask=ask,
        server=server,
        named=named,
        data=data,
        is_stored=is_stored,
        unknown=unknown,
    )
    server.stop()


def is_admitted(role, path):
    if role == "bad token":
        return False
    if path in OPEN:
        return True
    if path.startswith("/api/v1/agent/") or role == "agent":
        return path.startswith("/api/v1/agent/") and role == "agent"
    if role == "public":
        return path in TOTALS or re.split("[/.]", path.removeprefix("/api/v1"))[1] in ACCOUNTING
    return role != "metrics" or path == "/metrics"


def test_no_route_is_outside_the_gate(site):
    assert len(all_routes()) > 60
    assert all(isinstance(route, AuthenticatedRoute) for route in all_routes())
    known = {re.sub(":path", "", route.path) for route in all_routes()}
    assert set(site.server.api("openapi.json")["paths"]) <= known


@pytest.mark.parametrize(
    "role", ["other", "others token", "metrics", "agent", "public", "bad token"]
)
def test_a_role_reaches_its_routes_and_learns_nothing_private(site, role):
    for route in all_routes():
        for method, address in ((m, a) for m in route.methods for a in addresses(route.path)):
            answer = site.ask(role, address, method, params={"machine": "node1.example"})
            if route.path.startswith("/owner/"):
                assert answer.status_code == 404
            elif not is_admitted(role, route.path):
                assert answer.status_code in (401, 403), address
            else:
                # A job that is another's is refused too, in other words.
                assert not re.search("Sign in, or|not for that|does not offer", answer.text), (
                    address
                )
            assert answer.status_code < 500 or answer.status_code == site.unknown, address
            assert SECRET not in answer.text, address
            assert role != "public" or "alice" not in answer.text.replace(address, ""), address


@pytest.mark.parametrize("role", ["admin", "owner"])
def test_an_admin_and_the_owner_see_what_the_others_do_not(site, role):
    pages = ["jobs", "jobs.csv", f"jobs/{KEYS[2]}", f"logs/{KEYS[2]}"]
    pages += ["workflows", "workflows/ap/dag:1"]
    if site.is_stored:
        pages += ["failures", "users/alice", "machines/node1.example"]
    else:
        pages += [f"why/{KEYS[8]}", "waiting"]
    assert [page for page in pages if SECRET not in site.ask(role, f"/api/v1/{page}").text] == []


def test_the_public_gets_no_report_by_owner(site):
    for path in ("usage?by=owner", "usage.csv?owner=alice", "trends?owner=alice"):
        assert site.ask("public", f"/api/v1/{path}").status_code == 401


@pytest.mark.parametrize(
    "probe",
    [
        {"constraint": f'Args == "{SECRET}"'},
        {"constraint": "false || ClusterId != 6", "owner": "alice"},
        {"workflow": f"{SECRET}.dag+1"},
        {"workflow_id": "dag:1", "schedd": "ap"},
        {"sort": "command", "owner": "alice"},
    ],
)
def test_a_search_cannot_probe_what_is_hidden(site, probe):
    assert site.ask("owner", "/api/v1/jobs", params=probe).json()["found"] > 0
    found = site.ask("other", "/api/v1/jobs", params=probe).json()
    assert (found["found"], found["only_own"], found["facets"]["owner"]["values"]) == (0, True, [])
    assert len(site.ask("other", "/api/v1/jobs.csv", params=probe).text.splitlines()) == 1


def test_others_still_see_the_figures_and_their_own_jobs_whole(site):
    jobs = site.ask("other", "/api/v1/jobs").json()["jobs"]
    assert {own["command"] for own in jobs} == {None, "bobs"}
    assert sum(own["wall_seconds"] or 0 for own in jobs) == 3600
    assert site.ask("other", "/api/v1/jobs", params={"constraint": "true"}).json()["found"] == 1
    guess = site.ask("other", f"/api/v1/workflows/ap/batch:alice:{SECRET}.dag+1")
    assert (
        guess.status_code
        == site.ask("other", "/api/v1/workflows/ap/batch:alice:no").status_code
        == site.unknown
    )


@pytest.mark.parametrize("reader", ["bob@uni.example", "@lab"])
def test_a_share_gives_one_workflow_with_its_sub_dags_until_it_is_taken_back(site, reader):
    def share(role, *readers):
        wanted = {"schedd": "ap", "workflow": "dag:1", "readers": readers}
        return site.ask(role, "/api/v1/sharing", "PUT", json=wanted).status_code

    def seen():
        return [n for n, key in KEYS.items() if site.ask("other", f"/api/v1/logs/{key}").is_success]

    # Whoever once had the share is told that it has ended, so a stranger has to try this.
    asked = {"schedd": "ap", "workflow": "dag:1", "readers": ["bob"]}
    stranger = site.ask("public", "/api/v1/sharing", "PUT", json=asked, headers=site.named("eve"))
    assert (stranger.status_code, share("owner", reader)) == (site.unknown, 200)
    try:
        assert seen() == [1, 2, 3, 4, 6]
        assert site.ask("other", "/api/v1/workflows/ap/dag:3").is_success
        assert "dag:1" in site.ask("other", "/api/v1/workflows").text
        assert share("other", "mallory") == share("other") == 403
    finally:
        assert share("owner") == 200
    assert seen() == [6]


def test_a_user_header_counts_only_from_the_proxy(site):
    def status(headers, address="127.0.0.1"):
        with httpx.Client(transport=httpx.HTTPTransport(local_address=address)) as http:
            return http.get(f"{site.server.url}/api/v1/jobs", headers=headers).status_code

    admin = site.named("carol", "staff")
    assert status(admin) == 200
    assert status(admin | {"X-Forwarded-For": "127.0.0.1"}, "127.0.0.2") == 401
    assert status(admin | {"X-Proxy-Secret": "guess"}) == 401
    assert status([*admin.items(), ("X-Remote-User", "bob")]) == 401
    assert SECRET not in site.server.http.get("/api/v1/jobs", headers=site.named("@staff")).text


def test_users_make_and_revoke_only_their_own_tokens(site):
    def make(role, headers=None, **wanted):
        return site.ask(
            role, "/api/v1/tokens", "POST", json={"name": "x"} | wanted, headers=headers or {}
        )

    def works(token):
        headers = {"Authorization": f"Bearer {token['secret']}"}
        return site.server.http.get("/api/v1/jobs", headers=headers).is_success

    refused = make("other", login="carol"), make("other", purpose="metrics"), make("others token")
    refused += (make("other", {"Origin": "https://evil.example"}),)
    refused += (make("other", {"Sec-Fetch-Site": "same-site"}),)
    assert {answer.status_code for answer in refused} == {403}
    assert make("other", name="x" * 70_000).status_code == 413
    own, brief = make("owner").json(), make("owner", days=1e-9).json()
    assert (works(own), works(brief)) == (True, False)
    assert own["id"] not in site.ask("other", "/api/v1/tokens").text
    assert own["secret"] not in str(condorscope_json("token", "list", *site.data))
    assert site.ask("other", f"/api/v1/tokens/{own['id']}", "DELETE").status_code == 404
    assert site.ask("owner", f"/api/v1/tokens/{own['id']}", "DELETE").is_success
    assert not works(own)


def test_only_listed_domains_are_taken_off_a_login():
    own = Settings(sign_in={"domains": ["uni.example"]}).sign_in
    assert own.login_of("bob@evil.example") == "bob@evil.example"


@pytest.mark.parametrize("typed", [SECRET[:3], "1", "ali", "node1"])
def test_the_search_box_finds_nothing_that_is_hidden(site, typed):
    def found(role):
        return site.ask(role, "/api/v1/find", params={"q": typed}).json()["matches"]

    assert found("owner")
    assert [match for match in found("other") if match["kind"] == "workflow"] == []
    assert {match["kind"] for match in found("public")} <= {"site"}


@pytest.mark.filterwarnings("ignore::condorscope.client.PartialAnswer")
def test_python_has_the_rights_of_its_token(site):
    def as_role(role):
        token = site.roles[role].get("Authorization", "").removeprefix("Bearer ")
        return client.Client(site.server.url, token=token)

    with as_role("others token") as bob:
        assert SECRET not in bob.jobs().to_pandas().to_csv()
        with pytest.warns(client.PartialAnswer, match="Only your own"):
            assert [job.owner for job in bob.jobs("ClusterId > 0")] == ["bob"]
        assert bob.machines("Cpus > 0").found == (0 if site.is_stored else 1)
    for role, refusal in (("public", client.NotSignedIn), ("metrics", client.Forbidden)):
        with as_role(role) as stranger, pytest.raises(refusal):
            stranger.machines("Cpus > 0")
