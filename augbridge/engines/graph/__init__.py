"""The fused tensor engine. Importing it loads no framework; the first tensor decides which one runs."""
