"""Risk figures, target weights and out-of-sample scores on a snapshot."""
