"""Runs a spec on several backends, to see whether they agree and which is fastest."""
