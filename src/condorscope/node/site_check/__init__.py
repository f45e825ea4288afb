"""Is this cluster ready to contribute through a hosted compute entry point?"""
