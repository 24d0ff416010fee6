"""Runs a spec: one planner, one executor for arrays and one for tensors."""
