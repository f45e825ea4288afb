import pytest

from condorscope.model.errors import UsageError
from condorscope.settings.load import load_settings


@pytest.fixture
def load(tmp_path):
    def from_text(text, flags=None, encoding="utf-8", **environment):
        path = tmp_path / "site.toml"
        path.write_bytes(text.encode(encoding))
        return load_settings(flags or {}, path, environment)

    return from_text


def test_a_flag_beats_a_variable_which_beats_the_file(load):
    text = "interval = 1\nworkers = 1\n[metrics]\nmax_owners = 1\nmax_machines = 1"
    variables = {"CONDORSCOPE_INTERVAL": "2", "CONDORSCOPE_METRICS_MAX_OWNERS": "2"}
    settings = load(text, {"interval": 3}, **variables)
    assert (settings.interval, settings.workers) == (3, 1)
    assert (settings.metrics.max_owners, settings.metrics.max_machines) == (2, 1)


def test_pools_are_named_or_take_their_first_collectors_name(load):
    pools = load("", {"pool": ["main=cm1,cm2:9619", "[::1]:9618", "main=cm3"]}).pools
    assert [(pool.name, pool.collectors) for pool in pools] == [
        ("main", ("cm1", "cm2:9619", "cm3")),
        ("[::1]:9618", ("[::1]:9618",)),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    assert load('interval = 7\r\nschedds = ["é"]\r\n', encoding=encoding).schedds == ("é",)


def test_another_encoding_is_named_with_its_line_unless_only_a_comment_has_it(load):
    assert load("interval = 7  # für\n", encoding="cp1252").interval == 7
    with pytest.raises(UsageError, match=r"Line 2 of .* is not UTF-8"):
        load("interval = 7\nschedds = ['é']\n", encoding="cp1252")


GAUGE = '[[gauges]]\nname = "x"\nads = "jobs"\n'


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("intervall = 5", "site.toml: intervall: no such setting. Did you mean `interval`?"),
        ("[metrics]\nmax_owner = 5", "metrics.max_owner: no such setting. Did you mean `max_own"),
        ("max_owners = 5", "Did you mean `metrics.max_owners`?"),
        ("[metrics]\ninterval = 5", "Move `interval` above the first [table]"),
        ("interval = 0", "site.toml: interval: should be greater than"),
        ("interval = true", "give a number"),
        ("interval = 5 s", "is not valid TOML"),
        ('pools = ["cm:99999"]', "is not HOST[:PORT]"),
        ('listen = "9888"', "is not HOST:PORT"),
        (GAUGE + 'constraint = "a =="', "gauges[1].constraint: 'a ==' is not a ClassAd expr"),
        (GAUGE + 'sum = "1; b = 2"', "is not a ClassAd expression"),
        (GAUGE + 'by = ["ClusterId"]', "would make a series per job"),
        (GAUGE + GAUGE, "declared twice"),
    ],
)
def test_a_bad_setting_names_its_file_key_and_fix(load, text, said):
    with pytest.raises(UsageError) as raised:
        load(text)
    assert said in str(raised.value)


def test_a_bad_variable_or_flag_is_named_rather_than_the_file(load):
    with pytest.raises(UsageError, match=r"^CONDORSCOPE_WORKERS: "):
        load("", CONDORSCOPE_WORKERS="many")
    with pytest.raises(UsageError, match=r"^--access: should be 'local', 'metrics',"):
        load("", {"access": "open"})


def test_a_path_may_start_with_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/jo")
    (file := tmp_path / "config.toml").write_text(
        'machines.list = "~/nodes.txt"\naccounting.names = ["~/names.csv", "~no-such-user/x"]\n'
        'history.files = { ap1 = "~/history" }\n'
    )
    settings = load_settings({}, file)
    assert str(settings.machines.list) == "/home/jo/nodes.txt"
    assert list(map(str, settings.accounting.names)) == ["/home/jo/names.csv", "~no-such-user/x"]
    assert str(settings.history.files["ap1"]) == "/home/jo/history"
