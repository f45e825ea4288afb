"""Sites, contributors, projects, the map and reports."""
