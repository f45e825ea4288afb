import sys

# Only a checkout can be run with too old a Python, since pip refuses to install into one.
if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("Condorscope needs Python 3.11 or later. docs/install.md says how to get one.")

from condorscope.cli.entry import main

main()
