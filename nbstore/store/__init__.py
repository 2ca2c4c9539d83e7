"""All SQL. Nothing here knows mail."""
