"""Runs a spec on several backends, and shows the results side by side."""
