"""The vocabulary that every other part shares. Nothing here loads a framework."""
