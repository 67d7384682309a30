"""Runs cells in worker processes and shows their progress."""
