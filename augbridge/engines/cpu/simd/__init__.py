"""Vector arithmetic and memory access for kernels."""
