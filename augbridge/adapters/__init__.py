"""Ways to plug a spec into existing training code."""
