"""Methods that fit a head on frozen features from sums, with no gradient step."""
