"""Submit files, read by HTCondor's own parser. Nothing is submitted, run or written."""
