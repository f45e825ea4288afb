"""A feed to another system is behind."""

from collections.abc import Iterator

from condorscope.auth import policy
from condorscope.model.problems import SubjectKind
from condorscope.model.units.formatting import (
    duration,
)
from condorscope.problems.rule import (
    CannotTell,
    Limit,
    Limits,
    Outcome,
    Rule,
    RuleInputs,
    Symptom,
    Twin,
)


def _check(inputs: RuleInputs, limits: Limits) -> Iterator[Outcome]:
    for feed in inputs.snapshot.feeds:
        if (lag := inputs.date - feed.caught_up_at) > limits["age"]:
            error = feed.last_error and policy.shown_failure(inputs.viewer, feed.last_error)
            evidence = [f"Its last error: {error}.", error.advice] if error else []
            summary = f"The feed {feed.name} is {duration(lag)} behind"
            yield Symptom(feed.name, None, summary, "/#feeds", evidence)
        elif not feed.is_up:
            # Its lag counts from the server's start, so it may be longer than it looks.
            yield CannotTell(subject=feed.name)


RULE = Rule(
    name="HTCondorFeedLagging",
    about=SubjectKind.SERVER,
    meaning=__doc__,
    severity="warning",
    after_seconds=300,
    runbook=(
        "The overview's Feeds table has its last error. Finished jobs wait in the store, and "
        "are sent once the other side takes them."
    ),
    check=_check,
    limits={"age": Limit(900, "the longest acceptable lag of a feed", is_age=True)},
    twin=Twin("htcondor_feed_lag_seconds > $age", "The feed {{ $labels.feed }} is behind"),
)
