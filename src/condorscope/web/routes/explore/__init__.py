"""Statistics of any attribute, and the ready questions."""
