import pytest
from hypothesis import given
from hypothesis import strategies as st

from condorscope.model.directory import DirectoryEntry, EntryKind
from condorscope.sources.names.reader import DirectoryReader
from condorscope.sources.names.tables import parse_csv, parse_toml

PLAIN = 'kind,name,institution,latitude,longitude\nsite,Zürich-1,"Uni, Zürich",47.37,-8.5\n'
SAVED = "Our sites;;\r\n;;\r\nKIND;Name ;Institution;Latitude (°);Longitude\r\n;;;;\r\n"
SAVED += "Site;Zürich-1; Uni, Zürich;47,37;-8,5\r\n"
TOML = '[sites."Zürich-1"]\ninstitution = "Uni, Zürich"\nlatitude = 47.37\nlongitude = -8.5\n'


def read(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return DirectoryReader([path]).current()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", PLAIN),
        ("a.csv", PLAIN.replace("47.37,-8.5", "47.37° N,8.5 W")),
        *(("a.csv", SAVED.encode(code)) for code in ("utf-8-sig", "cp1252", "utf-16")),
        ("a.txt", "sep=\t\n" + SAVED.replace(";", "\t")),
        ("a.toml", TOML),
    ],
)
def test_it_reads_the_same_however_it_was_saved(tmp_path, name, content):
    directory = read(tmp_path / name, content)
    assert directory.problems == []
    expected = DirectoryEntry(
        EntryKind.SITE, "Zürich-1", institution="Uni, Zürich", latitude=47.37, longitude=-8.5
    )
    assert directory.find(EntryKind.SITE, "ZÜRICH-1") == expected


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("site,b,X,47,37,8,5", "more cells than the header"),
        ("site,b,X,47.371.568,8", "'47.371.568' is not a latitude"),
        ("site,b,X,147,8", "not a latitude"),
        ("site,b,X,47", "both a latitude and a longitude"),
        ("place,b", "no kind"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_is_kept(tmp_path, row, said):
    directory = read(tmp_path / "a.csv", PLAIN + row)
    (problem,) = directory.problems
    assert ("a.csv:3:" in problem, said in problem) == (True, True)
    assert directory.find(EntryKind.SITE, "b").latitude is None
    assert directory.find(EntryKind.SITE, "Zürich-1").latitude == 47.37


def test_a_sheet_with_many_other_columns_is_read_and_they_are_named(tmp_path):
    others = "Owner,Phone,Rack,Budget,Since,Until,Contract,#Checked,Room,Floor"
    sheet = f"Site,Type,Facility,Institution,{others},Notes,Lattitude\n"
    sheet += 'A,Tier-2,Hall 3,North,,,,,,,,,,,"two\nlines",4\nB,Tier-3,,South\n'
    directory = read(tmp_path / "a.csv", sheet)
    assert [directory.find(EntryKind.SITE, name).institution for name in "AB"] == ["North", "South"]
    slip, unread = directory.problems
    assert "'Lattitude' is not read. Did you mean `latitude`?" in slip
    assert "not read: 'Type', 'Facility', 'Owner'" in unread
    assert ("and 4 more" in unread, "Checked" in unread) == (True, False)


def test_a_quote_that_swallows_the_next_rows_is_named(tmp_path):
    directory = read(tmp_path / "a.csv", 'site,label,#note\nA,a,"x\nB,b,\nC,c,y"\nD,d\n')
    assert ["quote that is not closed" in problem for problem in directory.problems] == [True]
    assert directory.find(EntryKind.SITE, "D").name == "d"


def test_the_topology_samples(corpus):
    directory = DirectoryReader([corpus / "topology/opensciencegrid-topology"]).current()
    assert directory.problems == []
    chtc, eht, glow = (directory.find(EntryKind.SITE, name) for name in ("CHTC", "EHT", "GLOW EDU"))
    assert (
        (chtc.latitude, chtc.longitude) == (eht.latitude, eht.longitude) == (43.071568, -89.406931)
    )
    assert (glow.institution, glow.latitude) == ("University of Wisconsin", None)
    ams = directory.find(EntryKind.PROJECT, "AMS")
    assert (ams.field, ams.lead) == ("Physics", "Replaced Name")
    assert ams.institution == "Massachusetts Institute of Technology"


def test_a_resource_belongs_to_its_site_and_a_later_file_overrides(tmp_path):
    site = tmp_path / "checkout/topology/North/Hill"
    site.mkdir(parents=True)
    (site / "SITE.yaml").write_text("Latitude: 43\nLongitude: -89\n")
    (site / "Group.yaml").write_text("Resources:\n  NO:\n    Active: true\n")
    (site / "Broken.yaml").write_text("a: [")
    (tmp_path / "own.csv").write_text("site,label\nHill,The Hill\n")
    directory = DirectoryReader([tmp_path / "checkout", tmp_path / "own.csv"]).current()
    found = directory.find(EntryKind.SITE, "NO")
    assert (found.name, found.institution, found.latitude) == ("The Hill", "North", 43)
    assert ["Broken.yaml" in problem for problem in directory.problems] == [True]


_pieces = [
    "site",
    "name",
    "lat",
    "lon",
    "[sites.a]",
    "[[sites]]",
    *',;"\n=.',
    "4",
    "-",
    "1e99",
    "[]",
]


@given(st.lists(st.sampled_from(_pieces), max_size=40))
def test_no_text_gives_a_place_off_the_globe(pieces):
    text = "".join(pieces)
    for found in (
        *parse_csv("site,lat,lon\n" + text, "f"),
        *parse_csv(text, "f"),
        *parse_toml(text, "f"),
    ):
        if isinstance(found, DirectoryEntry):
            assert found.name
            assert abs(found.latitude or 0) <= 90
