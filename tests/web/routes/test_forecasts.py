from tests.support.command import condorscope
from tests.support.needs import eventually


def test_the_demo_forecasts_from_a_record_that_it_has_replayed(demo):
    asked = "forecasts/start?owner=chem&cores=4&memory_bytes=17179869184"
    eventually(lambda: demo.api(asked)[0]["high_seconds"], 120)
    kinds = {row["kind"]: row for row in demo.api("forecasts")["kinds"]}
    assert kinds["end"]["scored"] > 500
    assert 0.8 < 1 - kinds["end"]["late"] < 0.99

    def story_of_a_running_job():
        job = demo.api("jobs?status=running&owner=climate&role=work")["jobs"][0]
        return condorscope("job", job["global_job_id"], "--server", demo.url).stdout

    assert eventually(lambda: "When:" in story_of_a_running_job())
