import re
import tomllib
from pathlib import Path

import pytest

from condorscope.cli.main import make_app
from condorscope.settings.schema import Settings
from docs.generate import regenerated

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ALL_TEXT = "\n".join(page.read_text() for page in PAGES)


def anchors(page):
    """The anchor that GitHub gives each heading."""
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_page_is_current_and_its_links_and_examples_hold(path):
    text = path.read_text()
    assert text == regenerated(text), "run `uv run python docs/generate.py`"
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = path.parent / name if name else path
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"
    for named in re.findall(r"`((?:tests|tools|benchmarks)/[\w/.-]+)", text):
        assert (ROOT / named).exists()
    for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        Settings.model_validate(tomllib.loads(example))


def test_every_page_command_and_route_is_documented(demo):
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    commands = [
        f"condorscope {c.name or c.callback.__name__}" for c in make_app().registered_commands
    ]
    routes = [f"`{path}`" for path in demo.api("openapi.json")["paths"]]
    assert [name for name in commands + routes if name not in ALL_TEXT] == []
