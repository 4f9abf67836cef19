"""Finding logs, and turning their bytes into records."""
