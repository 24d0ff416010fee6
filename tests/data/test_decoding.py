import struct
import zlib

import cv2
import numpy as np
import pytest
from pictures import error, photo, save
from PIL import Image, ImageOps

import augbridge as ab
from augbridge.data import decoding

PICTURE = photo(0, grain=0)
GREY = np.asarray(Image.fromarray(PICTURE).convert("L"))
FILTERS = ["nearest", "bilinear", "bicubic", "hamming", "box", "lanczos"]


def read_image(path, **options):
    return decoding.read_image(path, **options).pixels


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        *[("a.png", mode) for mode in ("RGB", "L", "P", "1", "RGBA", "LA")],
        *[("a.bmp", mode) for mode in ("RGB", "L", "P", "1")],
        ("a.tiff", "RGB"),
        ("a.ppm", "RGB"),
        ("a.gif", "P"),
        ("größe 猫.PNG", "RGB"),
    ],
)
def test_lossless_files_give_their_picture(tmp_path, name, mode):
    stored = Image.fromarray(PICTURE).convert(mode)
    assert error(read_image(save(stored, tmp_path / name)), stored.convert("RGB")) == 0


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jfif", {"progressive": True, "subsampling": 0}),
        ("a.jpg", {"format": "PNG"}),
        ("a.jpg", {"format": "WEBP", "lossless": True}),
        ("a.jpg", {"format": "TIFF", "compression": "jpeg"}),
    ],
)
def test_content_decides_the_format(tmp_path, name, options):
    path = save(PICTURE, tmp_path / name, quality=100, **options)
    assert error(read_image(path), PICTURE) < 1


def test_cmyk_is_within_a_level_of_pillow_at_every_pixel(tmp_path):
    path = save(PICTURE, tmp_path / "a.jpg", "CMYK")
    assert abs(read_image(path) - np.asarray(Image.open(path).convert("RGB"), int)).max() <= 1


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
def test_sixteen_bit_grey_is_scaled(tmp_path, name):
    path = save(GREY.astype(np.uint16) * 257, tmp_path / name)
    assert error(read_image(path), np.dstack([GREY] * 3)) == 0
    assert error(read_image(path, color_mode="grayscale"), GREY[..., None]) == 0
    assert error(read_image(path, color_mode="rgba"), Image.fromarray(GREY).convert("RGBA")) == 0


def test_sixteen_bit_colour_is_scaled(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), PICTURE[..., ::-1].astype(np.uint16) * 257)
    assert error(read_image(tmp_path / "a.png"), PICTURE) == 0


@pytest.mark.filterwarnings("error")
def test_alpha_is_kept_only_on_request(tmp_path):
    path = save(np.dstack([PICTURE, GREY]), tmp_path / "a.png")
    assert error(read_image(path), PICTURE) == 0
    assert error(read_image(path, color_mode="rgba")[..., 3], GREY) == 0
    palette = Image.fromarray(PICTURE).quantize(8)
    path = save(palette, tmp_path / "b.png", transparency=bytes(range(8)))
    assert error(read_image(path), palette.convert("RGB")) == 0
    assert error(read_image(path, color_mode="rgba")[..., 3], palette) == 0


def test_an_animation_gives_its_first_frame(tmp_path):
    path = save(GREY, tmp_path / "a.gif", save_all=True, append_images=[Image.fromarray(255 - GREY)])
    assert error(read_image(path)[..., 0], GREY) == 0


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tiff"])
def test_orientation_is_applied_once(tmp_path, name, orientation):
    path = save(PICTURE, tmp_path / name, exif=exif(orientation))
    with path.open("rb") as file:
        upright = ImageOps.exif_transpose(Image.open(file))
    assert error(read_image(path), upright) == 0
    assert error(read_image(path, color_mode="rgba"), upright.convert("RGBA")) == 0


def test_broken_exif_is_ignored(tmp_path):
    path = save(PICTURE, tmp_path / "a.jpg", exif=b"Exif\0\0nonsense")
    assert read_image(path).shape == PICTURE.shape


@pytest.mark.parametrize("keep_aspect_ratio", [False, True])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_large_jpegs_match_a_full_decode(tmp_path, orientation, keep_aspect_ratio):
    squares = np.kron(np.random.default_rng(0).integers(0, 256, (40, 40, 3)), np.ones((19, 23, 1)))
    path = save(squares[:649, :889].astype(np.uint8), tmp_path / "a.jpg", exif=exif(orientation))
    upright = save(ImageOps.exif_transpose(Image.open(path)), tmp_path / "a.bmp")
    for name in FILTERS:
        options = {"size": (16, 20), "interpolation": name, "keep_aspect_ratio": keep_aspect_ratio}
        assert error(read_image(path, **options), read_image(upright, **options)) < 1, name


@pytest.mark.parametrize("progressive", [False, True])
def test_a_large_jpeg_is_decoded_at_a_reduced_size(tmp_path, progressive):
    data = save(photo(0, 400, 520), tmp_path / "a.jpg", exif=exif(1), progressive=progressive).read_bytes()
    assert [decoding._reduction(data, side) for side in (8, 16, 34)] == [(n, (400, 520)) for n in (8, 4, 1)]
    assert decoding._reduction(data[:40], 8) == decoding._reduction(b"\x89PNG" + data, 8) == (1, None)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp", "a.gif", "a.bmp", "a.tiff"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = save(photo(0), tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(ab.DataError, match=f"Cannot read .*{name}"):
        read_image(path)


def test_float_pixels_are_refused(tmp_path):
    with pytest.raises(ab.DataError, match="8 or 16 bits"):
        read_image(save(GREY.astype(np.float32) / 255, tmp_path / "a.tiff"))


@pytest.mark.parametrize("side", [33_000, 100_000])
def test_the_header_alone_refuses_a_huge_image(tmp_path, side):
    data = save(GREY, tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(ab.DataError, match=r"a\.png.*1,073,741,824 pixels"):
        read_image(tmp_path / "a.png")


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_is_read(tmp_path):
    path = save(Image.new("L", (16320, 12240), 90), tmp_path / "a.jpg")
    assert (read_image(path, size=(8, 8), interpolation="bilinear") == 90).all()
