"""Arithmetic on counts. Nothing here knows mail or SQL."""
