"""What a method trains with: clients, batches, learners, the channel and the metrics of a round."""
