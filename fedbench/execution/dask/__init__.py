"""Runs cells on a Dask cluster."""
