"""The page of one workflow."""

from condorscope.web import links
from tests.support.ads import batch, finished
from tests.support.offline import offline_client


def test_a_workflow_refreshes_while_it_is_unknown_and_until_it_is_over(embedded):
    # DAGMan's job has left the queue, and has not reached the store yet.
    embedded.history.write(batch(finished(2, DAGManJobId=1, DAGNodeName="A")))
    address = links.workflow("dag:1", "ap")
    with offline_client(embedded) as client:

        def state():
            status = client.get(f"/api/v1{address}").json()["workflow"]["status"]
            return status, "data-refresh" in client.get(address).text

        assert state() == ("unknown", True)
        embedded.history.write(batch(finished(1, JobUniverse=7, Cmd="/usr/bin/condor_dagman")))
        assert state() == ("done", False)


def test_the_demo_has_advice_on_requests(demo):
    # Each of these jobs asks for 4 GiB of disk, and uses 160 MiB.
    dags = demo.api("workflows", owner="astro", kind="dag")["workflows"]
    pages = (demo.get(f"/workflows/{dag['schedd']}/{dag['id']}").text for dag in dags)
    assert any("request_disk = 256 MB" in page for page in pages)
