"""Measuring a model on messages that it has not seen. No stored model is changed."""
