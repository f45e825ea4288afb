"""Hooks for building the full install, and the light one in deploy/worker.

Any Python may be made to run this file, so it keeps to old syntax and imports late.
"""

import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

ROOT = Path(__file__).resolve().parent
OLDEST_PYTHON = (3, 11)
TOO_OLD = """
Condorscope needs Python 3.11 or later, and this is Python {}.{}. Use a newer one:

    sudo dnf install python3.12        # on RHEL, AlmaLinux or Rocky Linux
    python3.12 -m venv DIR

Then run this command again with DIR/bin/pip. Or install the .rpm or the .deb, which
brings its own Python. docs/install.md describes each way.
"""

# By itself, pip would complain of whichever dependency it happened to look up first.
if sys.version_info < OLDEST_PYTHON:
    sys.exit(TOO_OLD.format(*sys.version_info))


class WorkerMetadata(MetadataHookInterface):
    """Gives the light install the version and the dependencies' bounds of the full one."""

    def update(self, metadata):
        import tomllib

        from packaging.requirements import Requirement

        full = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        bounded = {Requirement(line).name: line for line in full["dependencies"]}
        metadata["version"] = full["version"] + "+worker"
        metadata["requires-python"] = full["requires-python"]
        metadata["dependencies"] = [bounded.get(name, name) for name in self.config["needs"]]


class WheelContents(BuildHookInterface):
    """Adjusts a wheel. With `commands` set, it holds only the modules that those import."""

    def initialize(self, version, build_data):
        # No hook runs when pip installs a wheel. But if an old Python is given no dependency to
        # look up, pip is left with `Requires-Python` to complain of.
        marker = "; python_version >= '{}.{}'".format(*OLDEST_PYTHON)
        needed = self.metadata.core.dependencies
        needed[:] = [line if ";" in line else line + marker for line in needed]
        if "commands" in self.config:
            build_data["force_include"].update(self._imported_files())

    def _imported_files(self):
        """Maps each file that the commands can import, also within a function, to its place."""
        from modulefinder import ModuleFinder

        source = ROOT / "src"
        finder = ModuleFinder([str(source)], excludes=self.config["without"])
        finder.import_hook("condorscope.__main__")
        for command in self.config["commands"]:
            finder.import_hook("condorscope.cli.commands." + command)
        files = [module.__file__ for module in finder.modules.values() if module.__file__]
        return {file: str(Path(file).relative_to(source)) for file in files}
