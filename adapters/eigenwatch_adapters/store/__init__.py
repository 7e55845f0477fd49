"""The database: what was received, what was published, and when."""
