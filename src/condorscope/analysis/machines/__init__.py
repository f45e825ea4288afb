"""Which machines are there, and what is each core doing?"""
