"""The fused engine for NumPy arrays."""

from augbridge.engines.cpu.engine import CpuEngine, apply, traced
from augbridge.engines.cpu.trace.replay import Replay

__all__ = ["CpuEngine", "Replay", "apply", "traced"]
