"""What users are told: of their workflows and held jobs, and of their waste."""
