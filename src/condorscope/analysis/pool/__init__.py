"""What is the pool doing, and which of its sources can be trusted now?"""
