"""The rules, run on snapshots in memory."""

import time

from condorscope.auth.viewer import LOCAL_USER
from condorscope.collect.freshness import clock
from condorscope.problems.attention import attention
from condorscope.problems.catalog import configured_rules
from condorscope.problems.checking import RuleChecker
from condorscope.problems.rule import RuleInputs
from condorscope.settings.schema import Settings


def rule_inputs(snapshot, viewer=LOCAL_USER, settings=None, **more):
    return RuleInputs(snapshot, clock(), time.time(), viewer, settings or Settings(), **more)


def attention_of(snapshot, viewer=LOCAL_USER, **more):
    """What the rules that are not costly find."""
    inputs = rule_inputs(snapshot, viewer, **more)
    return attention(RuleChecker(configured_rules(Settings()), None, 15).outcomes(inputs), inputs)
