"""`fedbench tune`: studies whose trials are ordinary cells, scored on validation data."""
