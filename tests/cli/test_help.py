"""`--help` lists every command, and its examples are command lines that parse."""

import re
import shlex
from itertools import takewhile

import pytest
import typer

from condorscope.cli.help import EXAMPLES
from condorscope.cli.main import COMMANDS, make_app

ROOT = typer.main.get_command(make_app())


@pytest.fixture
def help_of(capsys):
    def printed(*words):
        assert ROOT.main([*words, "--help"], "condorscope", standalone_mode=False) == 0
        return capsys.readouterr().out

    return printed


def test_the_help_lists_each_command_once_under_a_task(help_of):
    by_task = help_of().partition("Follow your own jobs")[2]
    assert sorted(re.findall(r"^  ([a-z-]+)  ", by_task, re.MULTILINE)) == sorted(
        [*COMMANDS, "gpu"]
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_examples_are_shown_and_parse(name, help_of):
    examples = re.findall(rf"^ +condorscope {name}\b(.*)", help_of(name), re.MULTILINE)
    assert len(examples) == len(EXAMPLES[name]) > 0
    for example in examples:
        command = ROOT.commands[name]
        words = list(takewhile(lambda word: word not in ("&&", ">"), shlex.split(example)))
        if hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(name, words)
