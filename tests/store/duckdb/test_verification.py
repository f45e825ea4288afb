import shutil

import pytest

from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.jobs import ADS_PER_FILE
from tests.support.ads import as_history, batch, finished
from tests.support.command import condorscope, condorscope_json

ADS = [finished(1 + n // ADS_PER_FILE, n % ADS_PER_FILE) for n in range(2 * ADS_PER_FILE)]
FIRST = "ads/000000000000.parquet"


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 4] ^= 0xFF
    path.write_bytes(content)


DAMAGE = {
    "a flipped byte": flip_a_byte,
    "cut off": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "gone": lambda path: path.unlink(),
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with EmbeddedStore(DataFolder(folder := tmp_path_factory.mktemp("whole"))) as store:
        store.history.write(batch(*ADS[:ADS_PER_FILE]))
        store.history.write(batch(*ADS[ADS_PER_FILE:]))
    return folder


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "data")


def test_a_whole_store_is_found_whole(store):
    store.history.write(batch(*ADS[:3]))
    result = store.verify(repair=True)
    assert (result.jobs, result.damaged, result.repaired) == (3, [], False)


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_named_set_aside_and_mended_by_an_import(folder, damage):
    DAMAGE[damage](folder / FIRST)
    left = [path.read_bytes() for path in folder.glob(FIRST)]
    (file,) = condorscope_json("verify", "--data", folder, status=1)["damaged"]
    assert (file["file"], file["jobs"]) == (FIRST, [a["GlobalJobId"] for a in ADS[:ADS_PER_FILE]])

    assert "but no ad: 4,096 jobs" in condorscope("verify", "--repair", "--data", folder).stdout
    assert [path.read_bytes() for path in folder.glob(f"{FIRST}.damaged-*")] == left
    searched = condorscope("jobs", "--count", "isUndefined(Absent)", "--data", folder)
    assert searched.stdout == f"{ADS_PER_FILE}\n"
    assert "cannot be read: 4,096 jobs" in searched.stderr

    result = condorscope_json("import", "--data", folder, stdin=as_history(ADS).encode())
    assert (result["new_jobs"], result["replaced_jobs"]) == (0, ADS_PER_FILE)
    searched = condorscope("jobs", "--count", "ExitCode == 0", "--data", folder)
    assert (searched.stdout, "cannot be read" in searched.stderr) == (f"{len(ADS)}\n", False)


def test_a_damaged_file_is_not_backed_up_as_good_and_a_search_says_what_it_lacks(
    folder, serve, tmp_path
):
    DAMAGE["cut off"](folder / FIRST)
    server = serve("--data", folder, "--pool", "127.0.0.1:1")
    found = server.api("jobs", constraint="ExitCode == 0", outcome="succeeded")
    assert (found["total"], found["found"], found["unread_jobs"]) == (None, *[ADS_PER_FILE] * 2)
    assert "condorscope verify" in server.get("/api/v1/jobs/1.0", 503).text
    said = condorscope("backup", tmp_path / "copy", "--data", folder, status=1).stderr
    assert "000000000000.parquet: it cannot be read" in said
    assert list(tmp_path.glob("copy*")) == []
    assert condorscope_json("verify", "--repair", "--data", folder)["repaired"]


def test_a_leftover_of_a_broken_backup_does_not_block_the_next(folder, tmp_path):
    (tmp_path / "copy.partial").mkdir()
    condorscope("backup", tmp_path / "copy", "--data", folder)
    assert "Nothing is damaged" in condorscope("verify", "--data", tmp_path / "copy").stdout


def test_a_damaged_database_fails_the_check(folder):
    path = folder / "condorscope.duckdb"
    content = bytearray(path.read_bytes())
    content[20_000::200_000] = bytes(byte ^ 0xFF for byte in content[20_000::200_000])
    path.write_bytes(content)
    assert "checksum" in condorscope("verify", "--data", folder, status=1).stderr
