"""What a user's own op or backend needs: ranges, draws, frames and the primitives."""

from augbridge.core.draws import Draws, Samples
from augbridge.core.frame import Frame, Sampling, Seen
from augbridge.core.matrices import Matrix
from augbridge.core.primitives import (
    Blend,
    Box,
    ColourMatrix,
    Displace,
    Erase,
    Filter,
    Homography,
    Hsv,
    Linear,
    Noise,
    Power,
    Primitive,
    SeparableFilter,
    Warp,
)
from augbridge.core.ranges import Range, Span
from augbridge.ops.geometry import Resampling

__all__ = [
    "Blend",
    "Box",
    "ColourMatrix",
    "Displace",
    "Draws",
    "Erase",
    "Filter",
    "Frame",
    "Homography",
    "Hsv",
    "Linear",
    "Matrix",
    "Noise",
    "Power",
    "Primitive",
    "Range",
    "Resampling",
    "Samples",
    "Sampling",
    "Seen",
    "SeparableFilter",
    "Span",
    "Warp",
]
