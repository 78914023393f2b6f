"""Measuring models and their maps."""
