"""The pool as it was at a moment in the past, from what is stored."""
