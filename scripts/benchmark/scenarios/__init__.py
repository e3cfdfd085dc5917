"""Each scenario yields figures, and raises if the work that it timed went wrong."""
