"""Rules of the architecture that import-linter cannot see."""

import ast
from collections import Counter
from dataclasses import fields
from pathlib import Path

import pytest

from condorscope.auth.viewer import Viewer

SOURCE = Path(__file__).parents[1] / "src/condorscope"


@pytest.fixture(scope="module")
def modules():
    paths = SOURCE.rglob("*.py")
    return {str(path.relative_to(SOURCE)): ast.parse(path.read_text()) for path in paths}


def public_classes(modules):
    for name, tree in modules.items():
        classes = (node for node in tree.body if isinstance(node, ast.ClassDef))
        yield from ((name, node) for node in classes if not node.name.startswith("_"))


def users_of(modules, holder, attributes):
    """The modules that read one of those attributes of something whose name ends in `holder`."""
    return {
        name
        for name, tree in modules.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in attributes
        if ast.unparse(node.value).endswith(holder)
    }


def test_no_class_name_is_used_twice(modules):
    names = Counter(node.name for _, node in public_classes(modules))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_only_the_policy_tests_a_viewers_rights(modules):
    rights = {field.name for field in fields(Viewer)} - {"login"} | {"is_admin", "owns"}
    users = users_of(modules, "viewer", rights)
    # A page's view may word things for its reader, once the policy has hidden what it must.
    assert {name for name in users if not name.endswith("view.py")} == {"auth/policy.py"}


def test_only_the_server_knows_of_the_demo(modules):
    assert users_of(modules, "Mode", {"DEMO"}) == {"demo.py", "server.py"}
