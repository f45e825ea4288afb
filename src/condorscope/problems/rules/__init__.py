"""The rules, a file each. `problems/catalog.py` lists them."""
