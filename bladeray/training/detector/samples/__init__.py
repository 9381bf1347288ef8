"""What a detector is shown in training."""
