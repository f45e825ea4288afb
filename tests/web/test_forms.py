"""Refused input that no form of a page would send. `test_in_a_browser.py` has the forms."""

import pytest
from starlette.testclient import TestClient

from condorscope.server import offline_services
from condorscope.settings.schema import Settings
from condorscope.store.duckdb.store import EmbeddedStore
from condorscope.store.folder import DataFolder
from condorscope.web.app import create_app

BAD_SILENCE = {"_form": "new-silence", "subject": '"><b>', "for": "soon"}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        EmbeddedStore(DataFolder(tmp_path_factory.mktemp("forms") / "store")) as store,
        offline_services(Settings(path_prefix="/scope"), store) as services,
    ):
        yield TestClient(create_app(services), "http://localhost")


def test_a_parameter_with_no_field_is_named_at_the_top_and_left_out_of_links(client):
    page = client.get("/scope/sites?sort=size&since=7d")
    assert (page.status_code, page.text.count("They can be sorted by")) == (400, 1)
    assert "sort=size" not in page.text
    assert 'value="7d"' in page.text


def test_each_of_two_bad_fields_has_its_error(client):
    page = client.get("/scope/problems?since=soon&rule=none")
    assert page.status_code == 400
    assert all(f'id="error-address-{name}"' in page.text for name in ("since", "rule"))


def test_a_refused_post_names_its_page_under_the_prefix_and_keeps_text_as_text(client):
    page = client.post("/scope/silences", data=BAD_SILENCE | {"_page": "/problems?since=7d"})
    assert page.status_code == 400
    assert 'data-address="/scope/problems?since=7d"' in page.text
    assert 'value="&#34;&gt;&lt;b&gt;"' in page.text


@pytest.mark.parametrize(
    ("origin", "status"),
    [("", 400), ("/api/v1/jobs", 400), ("https://a.example", 400), ("/nowhere", 404)],
)
def test_a_post_from_no_page_gets_the_error_page(client, origin, status):
    page = client.post("/scope/silences", data=BAD_SILENCE | {"_page": origin})
    assert (page.status_code, "Go to the overview" in page.text) == (status, True)
    assert "data-address" not in page.text
