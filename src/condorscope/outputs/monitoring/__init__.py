"""Alert rules and Grafana dashboards. `monitoring/generate.py` writes the files here."""
