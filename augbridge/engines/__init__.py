"""The fused engines. They run primitives and know nothing of ops."""
