"""The kernels. Importing a module registers the steps that run its primitives."""

from augbridge.engines.cpu.kernels import blur, colour, filters, histograms, jpeg, painting, tone, warp

__all__ = ["blur", "colour", "filters", "histograms", "jpeg", "painting", "tone", "warp"]
