"""Finds and loads methods, models, datasets and suites, and names the version of their code."""
