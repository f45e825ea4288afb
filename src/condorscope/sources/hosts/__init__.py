"""Workers' own metrics: from a Prometheus server, or straight from their exporters."""
