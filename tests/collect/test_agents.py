import threading

import pytest

from condorscope.agent.answers import history_stretch
from condorscope.collect.files.agents import AgentRegistry
from condorscope.collect.history.passes import HistoryFollower
from condorscope.collect.history.through_agent import read_through_agent
from condorscope.collect.history.writes import GatheredWrites
from condorscope.collect.intake import AdIntake
from condorscope.model.agent_protocol import AgentAnswer, AgentPoll, LogQuestion
from condorscope.model.history import HistoryKind
from condorscope.sources.htcondor.pool_access import HistoryLimits
from condorscope.store.history import HistoryStream
from tests.support.ads import NOW, as_history, finished
from tests.support.needs import eventually
from tests.support.stored import ids


class OnThisHost:
    """Answers as an agent does, with no server between."""

    def __init__(self, path):
        self.path, self.sent = path, ""

    def ask(self, question, kind, seconds):
        stretch = history_stretch(self.path, question)
        self.sent += stretch.ads
        return stretch


@pytest.fixture
def follow(store, tmp_path):
    stream, agent = HistoryStream("lab", "ap", HistoryKind.JOBS), OnThisHost(tmp_path / "history")
    follower = HistoryFollower(
        GatheredWrites(store), stream, AdIntake(), HistoryLimits(), lambda run, *given: run(*given)
    )

    def read(*ads):
        agent.path.write_text(as_history(ads))
        read_through_agent(follower, agent)
        return agent.sent

    return read


def ended(cluster, **more):
    return finished(
        cluster, CompletionDate=NOW + cluster, EnteredCurrentStatus=NOW + cluster, **more
    )


def test_an_agent_gives_only_its_own_schedds_jobs_and_no_secret(follow, store):
    sent = follow(ended(1, ClaimId="hunter2"), ended(2, schedd="other"), ended(3, GlobalJobId=None))
    assert (ids(store), "hunter2" in sent) == (["1.0"], False)


def test_files_that_rotated_past_the_cursor_leave_a_gap_that_stays(follow, store):
    follow(ended(1), ended(2))
    follow(ended(1), ended(2), ended(3))
    assert (store.history.ledger.gaps, store.history.ledger.finished) == (
        (),
        {("lab", "ap", "succeeded"): 1},
    )
    for _ in range(2):
        follow(ended(8), ended(9))
        (gap,) = store.history.ledger.gaps
        assert (gap.after_job, gap.before_job) == (ended(3)["GlobalJobId"], ended(8)["GlobalJobId"])


def test_only_the_schedds_own_agent_gets_a_question_and_can_answer_it():
    agents, answers = AgentRegistry(), []
    for schedd in ("ap", "other"):
        agents.hear([schedd], AgentPoll(schedd, {"ap": ["files"], "other": []}))
    question = LogQuestion("ap", "alice", "/log", None, None)
    asking = threading.Thread(target=lambda: answers.append(agents.ask(question, str, 30)))
    asking.start()
    (key,) = eventually(lambda: agents.take(["ap"], "ap"))
    agents.settle(["other"], key, AgentAnswer("forged"))
    agents.hear(["ap"], AgentPoll("restarted"))
    assert (agents.take(["other"], "other"), agents.take(["ap"], "restarted")) == (
        {},
        {key: question},
    )
    agents.settle(["ap"], key, AgentAnswer("true"))
    asking.join()
    assert answers == ["true"]
