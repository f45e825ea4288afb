"""No data folder with a part missing, or a stranger's file in it, loses a byte."""

import itertools
import json
import shutil

import pytest

from condorscope.model.errors import UserError
from condorscope.model.units.times import DAY
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.store.jobs import ADS_PER_FILE
from tests.support.ads import NOW, batch, finished
from tests.support.command import condorscope
from tests.support.needs import free_port

FIRST, SECOND = "ads/000000000000.parquet", f"ads/{ADS_PER_FILE:012}.parquet"
THIRD = f"ads/{2 * ADS_PER_FILE:012}.parquet"
PARTS = ("format.json", "condorscope.duckdb", FIRST, SECOND)
STRANGERS = (
    *("ads/notes.txt", "ads/old/dump.ads", "ads/999999999999.parquet", f"{THIRD}.partial", THIRD),
    *("condorscope.partial", "condorscope.partial.txt", "format.json.partial", "server.sock"),
)


def a_file_of(cluster, **attributes):
    return batch(*(finished(cluster, n, **attributes) for n in range(ADS_PER_FILE)))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def plant(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"not yours: {name}")
    return {f"not yours: {name}".encode() for name in names}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with EmbeddedStore(DataFolder(folder := tmp_path_factory.mktemp("whole"))) as store:
        store.history.write(a_file_of(1, CompletionDate=NOW - 9 * DAY, QDate=NOW - 10 * DAY))
        store.history.write(a_file_of(2))
    return folder


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole, tmp_path / "data")


@pytest.mark.parametrize(
    "gone", [some for count in (1, 2, 3) for some in itertools.combinations(PARTS, count)], ids=str
)
def test_a_folder_with_parts_missing_is_refused_untouched_and_opens_once_they_are_back(
    folder, whole, gone
):
    for part in gone:
        (folder / part).unlink()
    before = contents(folder)
    with pytest.raises(UserError, match=f"lacks (its database, )?{gone[0]}.*Put that back"):
        EmbeddedStore(DataFolder(folder))
    assert contents(folder) == before
    for part in gone:
        shutil.copy(whole / part, folder / part)
    with EmbeddedStore(DataFolder(folder)) as store:
        assert store.jobs.count_after(-1)[0] == 2 * ADS_PER_FILE


@pytest.mark.parametrize("part", PARTS[:3])
def test_every_command_names_the_missing_part(folder, part):
    (folder / part).unlink()
    before = contents(folder)
    serve = ["serve", "--pool", "127.0.0.1:1", "--listen", "127.0.0.1:0"]
    for command in (["jobs"], ["import", "-"], ["backup", folder / "copy"], serve):
        said = condorscope(*command, "--data", folder, stdin=b"", status=1).stderr
        assert part in said
        assert "Nothing is stored" not in said
    assert contents(folder) == before


def test_the_advice_for_a_lost_format_file_works(folder):
    (folder / "format.json").unlink()
    said = condorscope("jobs", "--data", folder, status=1).stderr
    (folder / "format.json").write_text(said[said.index("{") : said.index("}") + 1])
    assert condorscope("jobs", "--count", "--data", folder).stdout == f"{2 * ADS_PER_FILE}\n"


@pytest.mark.parametrize("marker", [None, {"version": 1}], ids=["present", "format 1"])
def test_a_lost_database_is_noticed_also_when_no_ad_is_in_a_file_yet(tmp_path, marker):
    with EmbeddedStore(DataFolder(tmp_path)) as store:
        store.history.write(batch(finished()))
    (tmp_path / "condorscope.duckdb").unlink()
    if marker:
        (tmp_path / "format.json").write_text(json.dumps(marker))
    with pytest.raises(UserError, match="lacks its database"):
        EmbeddedStore(DataFolder(tmp_path))


def test_retention_deletes_its_own_obsolete_file_and_nothing_else(folder):
    planted = plant(folder, STRANGERS)
    with EmbeddedStore(DataFolder(folder)) as store:
        store.history.write(a_file_of(3))
        store.tidy(NOW, 5 * DAY, None)
        assert store.jobs.job(finished(3)["GlobalJobId"])[1]["ClusterId"] == "3"
    after = contents(folder)
    assert (FIRST in after, SECOND in after) == (False, True)
    assert planted <= set(after.values())


def test_an_older_database_overwrites_none_of_the_later_ads(folder, whole):
    with EmbeddedStore(DataFolder(folder)) as store:
        store.history.write(a_file_of(3))
    later = (folder / THIRD).read_bytes()
    shutil.copy(whole / "condorscope.duckdb", folder)
    with EmbeddedStore(DataFolder(folder)) as store:
        store.tidy(NOW, None, None)
        store.history.write(a_file_of(4))
    assert later in contents(folder).values()


def test_a_server_leaves_what_was_in_its_folder_before_it(serve, tmp_path):
    folder = tmp_path / "data"
    planted = plant(folder, [name for name in STRANGERS if not name.endswith(".parquet")])
    server = serve("--data", folder, "--pool", f"127.0.0.1:{free_port()}")
    assert server.api("jobs")["found"] == 0
    server.stop()
    with EmbeddedStore(DataFolder(folder)) as store:
        store.tidy(NOW, DAY, DAY)
    assert planted <= set(contents(folder).values())


def test_a_path_that_the_database_cannot_use_is_refused_at_once(tmp_path):
    said = condorscope("import", "--data", tmp_path / "why?not", stdin=b"", status=1).stderr
    assert "Name a path with no ? in it" in said
    assert contents(tmp_path) == {}
