"""Who a share reaches, and what is left of a user who is removed."""

from dataclasses import asdict

import pytest

from condorscope.auth.accounts import Accounts, User
from condorscope.auth.shares import WorkflowShare
from condorscope.auth.viewer import STORE_OWNER, Grant
from condorscope.model.errors import UsageError
from condorscope.problems.notices.message import Message
from condorscope.problems.users.subscriptions import EVENTS
from condorscope.settings.sections.sign_in import SignInSettings
from tests.support.mailings import MAIL_SERVER
from tests.support.offline import offline_client
from tests.support.scripted_site import DAGMAN, ended, node, queued, scripted_site

PROXY = {"access": "proxy", "sign_in": {"proxies": ["127.0.0.1"], "groups_header": "X-Groups"}}
MAIL = {"user_notices": {"mail_server": MAIL_SERVER, "mail_domains": ["example.org"]}}
GRANT = Grant("ap", "alice", "dag:1")


def share(site, *readers):
    wanted = {"schedd": "ap", "workflow": "dag:1", "readers": readers}
    return site.ask("PUT", "/api/v1/sharing", "alice", json=wanted)


@pytest.mark.parametrize(
    ("name", "refusal"),
    [("Bob", "no user Bob.*Did you mean bob"), ("zed", "no user zed"), ("@lap", "no group @lap")],
)
def test_a_name_that_nobody_has_is_refused_and_changes_nothing(embedded, name, refusal):
    accounts = Accounts(embedded.accounts, SignInSettings(groups={"lab": ["kim"]}))
    accounts.set_user("bob", User("none"))
    accounts.share(GRANT, "dag:1", ["@lab"])
    with pytest.raises(UsageError, match=refusal):
        accounts.share(GRANT, "dag:1", ["bob", name])
    assert accounts.readers_of("ap", "alice", "dag:1") == ("@lab",)


def test_behind_a_proxy_a_name_is_marked_until_it_has_been_seen(store):
    with scripted_site(store, **PROXY) as site:
        site.show([queued(1, status=2, **DAGMAN)])
        assert share(site, "bob", "@lab").json()["unknown_readers"] == ["bob", "@lab"]
        assert site.ask("GET", "/api/v1/workflows/ap/dag:1", "kim", groups="lab").is_success
        assert site.get("/api/v1/sharing", "alice").json()[0]["unknown_readers"] == ["bob"]
        site.accounts.refresh()
    restarted = Accounts(store.accounts, SignInSettings(), has_proxy=True)
    assert restarted.known_readers() == {"alice", "kim", "@lab"}
    with pytest.raises(UsageError, match="no group @other"):
        restarted.share(GRANT, "dag:1", ["@other"])


def test_a_shared_dag_has_the_jobs_of_its_sub_dags_in_every_list(store):
    secret = {"Cmd": "/bin/private"}
    with scripted_site(store, **PROXY) as site:
        site.finish(ended(3, **DAGMAN, **node("deep", 2)), ended(4, **secret, **node("a", 3)))
        # Another user's job that names the shared DAG, and another DAG of the same owner.
        forged = queued(6, status=2, Owner="eve", **DAGMAN, **node("forged"))
        others = [forged, queued(7, Owner="eve", **secret, **node("e", 6))]
        others += [queued(8, status=2, **DAGMAN), queued(9, **secret, **node("c", 8))]
        dags = [queued(1, status=2, **DAGMAN), queued(2, status=2, **DAGMAN, **node("inner"))]
        site.show([*dags, queued(5, **secret, **node("b", 2)), *others])

        def seen(**search):
            jobs = site.get("/api/v1/jobs", "bob", **search).json()["jobs"]
            return sorted(job["cluster_id"] for job in jobs if job["command"])

        assert (share(site, "bob").status_code, seen()) == (200, [1, 2, 3, 4, 5])
        detail = site.get("/api/v1/workflows/ap/dag:1", "bob").json()
        assert detail["subdag_ids"] == ["dag:2", "dag:3"]
        assert seen(schedd="ap", workflow_id=["dag:1", "dag:2", "dag:3"]) == [1, 2, 3, 4, 5]
        probe = {"schedd": "ap", "workflow_id": ["dag:1", "dag:8"]}
        assert site.get("/api/v1/jobs", "bob", **probe).json()["found"] == 0
        assert site.get("/api/v1/jobs.csv", "bob").text.count("private") == 2
        listed = site.get("/api/v1/workflows", "bob").json()["workflows"]
        assert sorted(row["id"] for row in listed) == ["dag:1", "dag:2", "dag:3"]

        assert (share(site).status_code, seen()) == (200, [])
        site.is_down = True
        for login, key, status in (("bob", 1, 404), ("kim", 1, 503), ("bob", 8, 503)):
            answer = site.get(f"/api/v1/workflows/ap/dag:{key}", login)
            assert (answer.status_code, "no longer shared" in answer.text) == (
                status,
                status == 404,
            )


@pytest.mark.parametrize("access", [{"access": "users"}, PROXY], ids=["passwords", "proxy"])
def test_the_next_user_of_a_name_inherits_nothing(store, access):
    with scripted_site(store, **access | MAIL) as site:
        accounts, subscriptions = site.accounts, site.services.subscriptions
        if access is not PROXY:
            site.add_users("jo", "kim")
        accounts.add_token("laptop", "user", "jo", (), None)
        accounts.share(Grant("ap", "jo", "batch:jo:scan"), "batch:jo:scan", ["kim"])
        accounts.share(GRANT, "dag:1", ["jo", "kim"])
        for readers in (["jo"], []):
            accounts.share(Grant("ap", "alice", "dag:2"), "dag:2", readers)
        for viewer, owner in ((accounts.viewer_of(n), n) for n in ("jo", "kim")):
            made = subscriptions.add(viewer, [owner], EVENTS, f"{owner}@example.org")
            address, message = subscriptions.address_of(made), Message("News", "Text")
            site.services.outbox.put(made.id, address, message, subscription=made.id)
        subscriptions.add(STORE_OWNER, ["jo"], EVENTS, "jo.home@example.org")

    with offline_client(store, **access | MAIL) as owner:
        removed = owner.delete("/owner/users", params={"login": "jo"}).json()["removed"]
        assert removed == {"tokens": 1, "shares_given": 1, "shares_received": 1, "subscriptions": 2}
        assert owner.delete("/owner/users", params={"login": "jo"}).status_code == 404
        assert [each["readers"] for each in owner.get("/api/v1/sharing").json()] == [["kim"]]
        assert [each["login"] for each in owner.get("/api/v1/subscriptions").json()] == ["kim"]
    assert [n["recipient"] for n in store.problems.outbox.load().values()] == ["kim@example.org"]
    accounts = Accounts(store.accounts, SignInSettings())
    jo, kim = map(accounts.viewer_of, ("jo", "kim"))
    assert (jo.grants, jo.ended_grants, accounts.tokens_of(jo)) == ((), (), [])
    assert kim.grants == (GRANT,)


def test_the_shares_of_a_job_owner_stay_while_another_login_is_that_owner(embedded):
    owners = {"jo": ["jo", "lab"], "kim": ["lab"]}
    accounts = Accounts(embedded.accounts, SignInSettings(owners=owners))
    for login in ("jo", "kim", "bob"):
        accounts.set_user(login, User("none"))
    for owner in ("jo", "lab"):
        accounts.share(Grant("ap", owner, "dag:1"), "dag:1", ["bob"])
    accounts.remove_user("jo")
    assert [grant.owner for grant in accounts.viewer_of("bob").grants] == ["lab"]


@pytest.mark.parametrize("first_act", ["user add", "token create", "user remove"])
def test_shares_that_an_earlier_release_left_behind_reach_no_new_user(embedded, first_act):
    for grant, reader in ((GRANT, "jo"), (Grant("ap", "jo", "dag:2"), "kim")):
        left = WorkflowShare(grant, grant.workflow_id, (reader,))
        embedded.accounts.shares.save(left.key, asdict(left))
    with offline_client(embedded, access="metrics") as owner:
        assert [s["unknown_readers"] for s in owner.get("/api/v1/sharing").json()] == [
            ["jo"],
            ["kim"],
        ]
        if first_act == "user add":
            done = owner.put("/owner/users", json={"login": "jo", "password": "long enough"})
        elif first_act == "token create":
            done = owner.post("/api/v1/tokens", json={"name": "x", "login": "jo"})
        else:
            done = owner.delete("/owner/users", params={"login": "jo"})
        assert (done.status_code, owner.get("/api/v1/sharing").json()) == (200, [])


def test_a_new_password_keeps_a_users_shares_and_tokens(embedded):
    with offline_client(embedded, access="users") as owner:
        jo = {"login": "jo", "password": "long enough"}
        assert owner.put("/owner/users", json=jo).json()["had_password"] is False
        owner.post("/api/v1/tokens", json={"name": "x", "login": "jo"})
        Accounts(embedded.accounts, SignInSettings()).share(GRANT, "dag:1", ["jo"])
        assert owner.put("/owner/users", json=jo).json()["had_password"] is True
        assert [len(owner.get(f"/api/v1/{kind}").json()) for kind in ("sharing", "tokens")] == [
            1,
            1,
        ]
