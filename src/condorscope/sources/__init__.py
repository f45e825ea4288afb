"""The only code that talks to HTCondor or parses its files."""
