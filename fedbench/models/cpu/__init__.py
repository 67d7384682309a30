"""Layers and products that compute what torch's do, and are faster on a CPU."""
