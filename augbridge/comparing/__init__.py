"""Side-by-side comparisons, of backends and of what they do to training."""
