"""Shipped models and the list of reference photos."""
