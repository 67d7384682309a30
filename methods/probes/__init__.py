"""Methods that score frozen features."""
