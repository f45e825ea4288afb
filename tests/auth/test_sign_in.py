import re
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from condorscope.auth import policy
from condorscope.auth.accounts import Accounts
from condorscope.auth.viewer import Grant
from condorscope.settings import load
from condorscope.settings.sections.sign_in import SignInSettings
from condorscope.web.zones import ZONE_COOKIE
from tests.support.command import condorscope, condorscope_json
from tests.support.stacks import nginx

PASSWORD = "correct horse é"


@pytest.fixture
def server(serve, tmp_path):
    data = "--data", tmp_path / "data"
    prefixed = {"CONDORSCOPE_PATH_PREFIX": "/scope/"}
    options = "--demo", "--demo-cores", 200, "--access", "users"
    running = serve(*options, *data, environment=prefixed)
    running.user = lambda *words, **more: condorscope("user", *words, *data, **more)
    running.data = data
    for login in ("astro", "guest"):
        running.user("add", login, stdin=f"{PASSWORD}\n".encode())
    return running


def test_sign_in_and_sharing_in_a_browser_behind_nginx(server, browser, tmp_path):
    passing = f"proxy_pass {server.url}; proxy_set_header X-Forwarded-Proto $scheme;"
    strays = []

    def signed_in(login, address):
        page = browser.new_context(ignore_https_errors=True).new_page()
        page.on("request", lambda asked: "/scope/" in asked.url or strays.append(asked.url))
        page.on("pageerror", lambda error: strays.append(str(error)))
        page.goto(address)
        page.get_by_label("Name").fill(login)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        expect(page.locator("#account")).to_have_text(login)
        assert unquote(page.url) == address
        return page

    with nginx(tmp_path, f"location /scope/ {{ {passing} }}") as url:
        owner = signed_in("astro", f"{url}/scope/workflows?since=7d")
        (cookie,) = (each for each in owner.context.cookies() if each["name"] != ZONE_COOKIE)
        assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, "/scope")
        owner.locator("tbody th a").first.click()
        guest = signed_in("guest", workflow := owner.url)
        expect(guest.locator("h1")).to_have_text("Not found")

        owner.locator("#sharing summary").click()
        owner.get_by_label("Who sees it").fill("guest")
        owner.get_by_role("button", name="Save").click()
        expect(owner.locator("#sharing summary")).to_have_text("Shared with guest")
        guest.goto(workflow)
        expect(guest.locator("h1")).to_have_text(owner.locator("h1").inner_text())
        expect(guest.locator("#sharing")).to_have_count(0)

        owner.locator("#account").click()
        owner.get_by_role("button", name="Stop sharing").click()
        expect(owner.locator("main")).to_contain_text("You share none")
        assert guest.goto(workflow).status == 404

        owner.get_by_label("Name").fill("laptop")
        owner.get_by_role("button", name="Make a token").click()
        secret = owner.locator("#secret").inner_text()
        own = {"CONDORSCOPE_SERVER": f"{url}/scope", "CONDORSCOPE_CA_FILE": f"{tmp_path}/ca.pem"}
        own["XDG_CONFIG_HOME"] = str(tmp_path / "config")
        assert "condorscope login" in condorscope("jobs", environment=own, status=1).stderr
        condorscope("login", stdin=secret.encode(), environment=own)
        assert {job["owner"] for job in condorscope_json("jobs", "true", environment=own)} == {
            "astro"
        }

        for path in ("mosaic", "map", "jobs", "failures"):
            guest.goto(f"{url}/scope/{path}", wait_until="networkidle")
            assert not re.search(r'(href|src|action)="/(?!scope/)', guest.content())
        guest.goto(f"{url}/scope/mosaic")
        guest.wait_for_selector("#mosaic[data-drawn]")
        guest.locator("canvas").press("ArrowRight")
        guest.locator("canvas").press("Enter")
        guest.wait_for_url(re.compile("/scope/(jobs|machines)/"))
        stolen = {"Cookie": f"condorscope={cookie['value']}"}
        assert server.http.get("/api/v1/jobs", headers=stolen).is_success
        owner.get_by_role("button", name="Sign out").click()
        expect(owner.locator("h1")).to_have_text("Sign in")
        assert server.http.get("/api/v1/jobs", headers=stolen).status_code == 401
    assert strays == []


def test_passwords(server, serve):
    def sign_in(login, password=PASSWORD, then="/"):
        return server.http.post(
            "/scope/login", data={"login": login, "password": password, "then": then}
        )

    assert {server.get(path, None).status_code for path in ("/", "/metrics", "/map")} == {401}
    assert "at least 10" in server.user("add", "x", stdin=b"short", status=2).stderr
    assert [sign_in(*given).status_code for given in (("nobody", ""), ("astro", "no"))] == [
        401,
        401,
    ]
    for elsewhere in ("//evil.example", "/\\evil.example", "https://evil.example", "/\t/evil"):
        assert sign_in("astro", then=elsewhere).headers["location"] == "/scope/"
    change = {"old": PASSWORD, "new": "another long one"}
    assert (
        server.http.post("/scope/account/password", data=change | {"old": "x"}).status_code == 403
    )
    assert server.http.post("/scope/account/password", data=change).status_code == 303
    assert sign_in("astro").status_code == 401
    assert [sign_in("guest", "guess").status_code for _ in range(11)][-2:] == [401, 429]
    server.get("/scope/jobs")
    server.user("remove", "astro")
    server.get("/scope/jobs", 401)
    server.stop()
    assert PASSWORD.encode() not in (server.data[1] / "condorscope.duckdb").read_bytes()
    assert server.user("list").stdout == "guest\n"


def test_tokens_and_shares_outlast_a_restart_in_either_store(store):
    accounts = Accounts(store.accounts, SignInSettings())
    secret = accounts.add_token("x", "user", "bob", (), 1)[1]
    accounts.share(grant := Grant("ap", "alice", "run:alice", (4, 9)), "run:alice:4", ["bob"])
    viewer = Accounts(store.accounts, SignInSettings()).viewer_with(secret)
    assert (viewer.login, viewer.grants) == ("bob", (grant,))
    job = {"schedd": "ap", "owner": "alice", "workflow_id": "run:alice", "role": "work"}
    assert [n for n in (3, 4, 9, 10) if policy.sees_job(viewer, job | {"cluster_id": n})] == [4, 9]


def test_the_sites_server_holds_beside_a_users_own_file(tmp_path, monkeypatch):
    (tmp_path / "site.toml").write_text('server = "https://scope.example"\ninterval = 99')
    (tmp_path / "condorscope").mkdir()
    (tmp_path / "condorscope/config.toml").write_text("workers = 2")
    monkeypatch.setattr(load, "SYSTEM_FILE", tmp_path / "site.toml")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    found = load.load_settings({}, environment={})
    assert (found.server, found.workers, found.interval) == ("https://scope.example", 2, 15)
