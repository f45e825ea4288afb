"""What each site gave, and what each project and user used."""
