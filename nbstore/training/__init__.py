"""Every way in which a stored model changes."""
