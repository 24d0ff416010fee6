"""The fused engine for NumPy arrays."""

from augbridge.engines.cpu.engine import CpuEngine, apply

__all__ = ["CpuEngine", "apply"]
