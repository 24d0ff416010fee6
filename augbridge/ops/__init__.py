"""The ops that a spec is made of. A line here makes an op public, also as `augbridge.Name`."""

import typing as _typing

from augbridge.ops.base import Op as Op
from augbridge.ops.choice import Group as Group
from augbridge.ops.choice import OneOf as OneOf
from augbridge.ops.choice import SomeOf as SomeOf
from augbridge.ops.colour import Brightness as Brightness
from augbridge.ops.colour import ChannelDropout as ChannelDropout
from augbridge.ops.colour import ChannelShift as ChannelShift
from augbridge.ops.colour import ChannelShuffle as ChannelShuffle
from augbridge.ops.colour import Contrast as Contrast
from augbridge.ops.colour import Grayscale as Grayscale
from augbridge.ops.colour import Hue as Hue
from augbridge.ops.colour import Saturation as Saturation
from augbridge.ops.colour import Sharpness as Sharpness
from augbridge.ops.distortion import Elastic as Elastic
from augbridge.ops.distortion import GridDistortion as GridDistortion
from augbridge.ops.distortion import Perspective as Perspective
from augbridge.ops.erasing import CoarseDropout as CoarseDropout
from augbridge.ops.erasing import Cutout as Cutout
from augbridge.ops.erasing import GridMask as GridMask
from augbridge.ops.erasing import RandomErasing as RandomErasing
from augbridge.ops.filters import GaussianBlur as GaussianBlur
from augbridge.ops.filters import GaussianNoise as GaussianNoise
from augbridge.ops.filters import JpegCompression as JpegCompression
from augbridge.ops.filters import MotionBlur as MotionBlur
from augbridge.ops.foreign import Custom as Custom
from augbridge.ops.geometry import Affine as Affine
from augbridge.ops.geometry import HorizontalFlip as HorizontalFlip
from augbridge.ops.geometry import Rotate as Rotate
from augbridge.ops.geometry import Rotate90 as Rotate90
from augbridge.ops.geometry import Shear as Shear
from augbridge.ops.geometry import Shift as Shift
from augbridge.ops.geometry import Transpose as Transpose
from augbridge.ops.geometry import VerticalFlip as VerticalFlip
from augbridge.ops.geometry import Zoom as Zoom
from augbridge.ops.letterbox import Letterbox as Letterbox
from augbridge.ops.letterbox import PadTo as PadTo
from augbridge.ops.letterbox import ResizeLongest as ResizeLongest
from augbridge.ops.letterbox import ResizeShortest as ResizeShortest
from augbridge.ops.letterbox import ScaleJitter as ScaleJitter
from augbridge.ops.mixing import CutMix as CutMix
from augbridge.ops.mixing import MixUp as MixUp
from augbridge.ops.mixing import Mosaic as Mosaic
from augbridge.ops.normalization import Normalize as Normalize
from augbridge.ops.normalization import Rescale as Rescale
from augbridge.ops.normalization import Standardize as Standardize
from augbridge.ops.normalization import ZCAWhiten as ZCAWhiten
from augbridge.ops.policies import AugMix as AugMix
from augbridge.ops.policies import ColorJitter as ColorJitter
from augbridge.ops.policies import RandAugment as RandAugment
from augbridge.ops.policies import TrivialAugment as TrivialAugment
from augbridge.ops.sizing import CenterCrop as CenterCrop
from augbridge.ops.sizing import Pad as Pad
from augbridge.ops.sizing import RandomCrop as RandomCrop
from augbridge.ops.sizing import RandomHeight as RandomHeight
from augbridge.ops.sizing import RandomResizedCrop as RandomResizedCrop
from augbridge.ops.sizing import RandomWidth as RandomWidth
from augbridge.ops.sizing import Resize as Resize
from augbridge.ops.tone import CLAHE as CLAHE
from augbridge.ops.tone import AutoContrast as AutoContrast
from augbridge.ops.tone import Equalize as Equalize
from augbridge.ops.tone import Gamma as Gamma
from augbridge.ops.tone import Invert as Invert
from augbridge.ops.tone import Posterize as Posterize
from augbridge.ops.tone import Solarize as Solarize

# A type checker cannot read a computed list, and goes by the imports above.
if not _typing.TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if isinstance(value, type))
