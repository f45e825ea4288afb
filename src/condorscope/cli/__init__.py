"""The `condorscope` command."""
