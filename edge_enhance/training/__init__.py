"""Training: APA, the losses, the data and the loop. Needs the `train` extra."""
