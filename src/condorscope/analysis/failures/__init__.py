"""What fails, and whose fault is it?"""
