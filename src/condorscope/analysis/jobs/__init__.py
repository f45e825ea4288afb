"""Which jobs are these, what happened to each, and what did they waste?"""
