"""Methods that train on labels alone."""
