"""Methods that train an encoder without labels."""
