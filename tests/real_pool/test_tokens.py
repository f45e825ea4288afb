import time
from functools import partial

import pytest

from tests.support.command import condorscope_json
from tests.support.needs import eventually_passes, free_port
from tests.support.pool import AP1

# Both pools have one trust domain, so only the right choice of token gets in.
SETTINGS = """
TRUST_DOMAIN = localhost
SEC_PASSWORD_DIRECTORY = $(LOCAL_DIR)/log
SEC_TOKEN_POOL_SIGNING_KEY_FILE = $(LOCAL_DIR)/log/POOL
SEC_READ_AUTHENTICATION = REQUIRED
SEC_READ_AUTHENTICATION_METHODS = IDTOKENS, CLAIMTOBE
SEC_DEFAULT_AUTHENTICATION_METHODS = IDTOKENS, CLAIMTOBE
"""


@pytest.fixture(scope="module")
def pools(new_pool):
    with new_pool(SETTINGS) as first, new_pool(SETTINGS) as second:
        yield first, second


def token(pool, file, *options):
    file.write_text(
        pool.run("condor_token_create", "-identity", "scope@localhost", "-authz", "READ", *options)
    )
    return file


def settings(folder, *pools):
    tables = (
        f'[[pools]]\nname = "{name}"\ncollectors = ["{address}"]\n'
        + (f'token_file = "{file}"\n' if file else "")
        for name, address, file in pools
    )
    (folder / "site.toml").write_text("workers = 1\n" + "".join(tables))
    return "--config", folder / "site.toml"


def test_each_pool_gets_its_own_token(pools, serve, tmp_path):
    pools[1].submit("alice", AP1, 3, hold="true")
    own = [(f"p{n}", pool.address, token(pool, tmp_path / f"t{n}")) for n, pool in enumerate(pools)]

    def check(server, first):
        states = {(source["pool"], source["state"]) for source in server.api("status")["sources"]}
        assert states == {("p0", first), ("p1", "fresh")}
        assert server.scrape().total("schedd_jobs", pool="p1", job_status="held") == 3

    # One worker asks both, so having no token for one must not spoil the other.
    for given, first in ((own[0], "fresh"), ((*own[0][:2], None), "down")):
        server = serve("--interval", 2, *settings(tmp_path, given, own[1]))
        eventually_passes(partial(check, server, first))
        server.stop()


def test_doctor_tells_each_fault_of_a_token_from_the_networks(pools, tmp_path):
    first, second = pools
    good, brief = token(first, tmp_path / "good"), token(first, tmp_path / "brief", "-lifetime", 1)
    (tmp_path / "junk").write_text("not a token")
    time.sleep(2)
    for cause, (address, file) in {
        None: (first.address, good),
        "token_refused": (second.address, good),
        "token_expired": (first.address, brief),
        "token_file": (first.address, tmp_path / "junk"),
        "authentication": (first.address, None),
        "refused": (f"127.0.0.1:{free_port()}", good),
    }.items():
        found = condorscope_json(
            "doctor", *settings(tmp_path, ("p", address, file)), status=int(bool(cause))
        )
        assert {check["cause"] for check in found["checks"]} == {cause}
