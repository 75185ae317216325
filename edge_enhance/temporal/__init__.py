"""What a stream remembers from frame to frame: its exposure, and a denoised picture."""
