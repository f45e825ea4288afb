"""Which GPUs are there, and who holds and uses them?"""
