"""Where is my workflow, and where did its time go?"""
