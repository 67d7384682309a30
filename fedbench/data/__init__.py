"""From a data source to each client's shard, and the views that augment it."""
