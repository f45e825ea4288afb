"""Worker processes, deadlines, periodic loops and caches. Nothing here knows of HTCondor."""
