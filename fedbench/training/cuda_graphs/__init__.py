"""Records a step once, so that a GPU can repeat it without Python."""
