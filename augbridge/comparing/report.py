"""A comparison as one HTML file that asks nothing of the network."""

import base64
import io
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from augbridge.comparing.measuring import visible

if TYPE_CHECKING:
    from augbridge.comparing.comparison import Comparison


def render(comparison: "Comparison") -> str:
    shown = visible(comparison.spec).output().value_range

    def picture(image: np.ndarray, value_range: tuple[float, float] | None = shown) -> str:
        pixels = (
            np.interp(image, value_range or (image.min(), image.max()), (0, 255)).round().astype(np.uint8)
        )
        file = io.BytesIO()
        Image.fromarray(pixels if pixels.shape[-1] == 3 else pixels[..., 0]).save(file, "JPEG", quality=90)
        return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"

    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    return environment.get_template("report.html").render(comparison=comparison, picture=picture)
