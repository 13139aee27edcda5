import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tfgan_restart import load_images
from tfgan_restart.errors import UserError

SHADES = [51, 255]  # the dark image must not be brightened


def flat(value, dtype, *channels):
    return np.full((16, 16, *channels), value, dtype)


def shades(source):
    return load_images(source, 16)[:, 0, 0, 0].tolist()


def tiff(data, bits, photometric=1, channels=1):
    tags = {256: 16, 257: 16, 258: bits, 259: 1, 262: photometric, 273: 8, 277: channels, 278: 16, 279: len(data)}
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)


def colour_png(pixels):
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels))
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", 16, 16, 16, 2, 0, 0, 0), b"IDAT" + rows, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


@pytest.mark.parametrize("white", [255, 1023, 4095, 65535])
@pytest.mark.parametrize(("suffix", "dtype"), [("png", np.uint16), ("tif", np.int32), ("tif", np.float32)])
def test_files_and_arrays_take_their_depth_from_the_whole_set(white, suffix, dtype, tmp_path):
    images = [flat(round(shade * white / 255), dtype) for shade in SHADES]
    for number, image in enumerate(images):
        Image.fromarray(image).save(f"{number}.{suffix}")
    assert shades(tmp_path) == shades(np.stack(images)) == SHADES


@pytest.mark.parametrize("white", [255, 4095, 65535])
@pytest.mark.parametrize("encode", [colour_png, lambda pixels: tiff(pixels.astype("<u2").tobytes(), 16, 2, 3)])
def test_deep_colour(white, encode, tmp_path):
    Path("a.png").write_bytes(encode(flat([white, white // 5, 0], np.uint16, 3)))
    assert load_images(tmp_path, 16)[0, 0, 0].tolist() == [255, 51, 0]


@pytest.mark.parametrize(
    ("content", "shade"),
    [
        (tiff(b"\xff" * 384, 12), 255),
        (tiff(b"\x0f\xf0\xff" * 128, 12), 16),
        (tiff(b"\xff" * 512, 16, photometric=0), 0),
        (b"P5 16 16 4095 " + flat(64, ">u2").tobytes(), 4),
    ],
    ids=["white", "dark", "inverted", "pgm"],
)
def test_what_a_file_declares_is_honoured(content, shade):
    Path("a.tif").write_bytes(content)
    assert shades("a.tif") == [shade]


def test_masks_are_black_and_white(tmp_path):
    for value in (0, 1):
        Image.fromarray(flat(value, np.uint8)).save(f"{value}.png")
    assert shades(tmp_path) == shades(np.stack([flat(0, int), flat(1, int)])) == [0, 255]


def test_a_range_that_fits_no_depth_is_refused():
    Image.fromarray(flat(-1000, np.int32)).save("scan.tif")
    with pytest.raises(UserError, match="ambiguous: its values run from -1000"):
        shades("scan.tif")
