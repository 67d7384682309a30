"""The interface that methods and probes implement, and the state that a checkpoint takes from them."""
