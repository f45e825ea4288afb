"""Is a cluster ready to contribute through a hosted compute entry point?"""
