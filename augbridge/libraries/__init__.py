"""Translations of a spec to the four libraries."""
