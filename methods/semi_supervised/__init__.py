"""Methods that also learn from unlabeled images."""
