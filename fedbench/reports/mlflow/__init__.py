"""Mirrors records into MLflow."""
