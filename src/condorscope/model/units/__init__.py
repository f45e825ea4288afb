"""Times, periods and figures, as people type and read them."""
