"""Makes the README's pictures from the demo: uv run python -m tools.screenshots"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.measure import wait_until_quiet
from condorscope.web import links
from tests.support.command import Server
from tests.support.needs import eventually

FOLDER = Path(__file__).parents[1] / "docs/images"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        server = Server(Path(folder, "log"), "--demo")
        try:
            eventually(lambda: server.api("status")["history"]["behind"] == [], 300)
            wait_until_quiet(server.process)
            (stuck,) = server.api("jobs", constraint="RequestMemory > 500000", limit=1)["jobs"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            for name, path, theme, height in (
                ("overview", "/", "light", 1110),
                ("why", links.job(stuck["global_job_id"]), "light", 640),
                ("mosaic", "/mosaic?group=site", "dark", 640),
            ):
                page = browser.new_page(
                    viewport={"width": 1440, "height": height}, color_scheme=theme
                )
                page.goto(server.url + path, wait_until="networkidle")
                if path == "/":
                    page.get_by_text("A tour of this pool").click()
                page.screenshot(path=FOLDER / f"{name}.png")
        finally:
            server.stop()


if __name__ == "__main__":
    main()
