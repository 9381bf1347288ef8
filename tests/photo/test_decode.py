import io
import re
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from bladeray.errors import UnreadablePhotoError
from bladeray.photo.decode import PhotoTooLargeError, open_photo
from bladeray.photo.jpeg import _find_end

FORMATS = ["JPEG", "PNG", "TIFF", "WEBP", "BMP"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")


def scene(width=96, height=64):
    coarse = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def saved(image, kind="JPEG", orientation=None, **options):
    if orientation is not None:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    file = io.BytesIO()
    image.save(file, kind, **({"lossless": True} if kind == "WEBP" else {}), **options)
    return file.getvalue()


def decoded(data, at_least_px=None):
    return open_photo(data).pixels(at_least_px)


def difference(first, second):
    return np.abs(np.asarray(first, int) - np.asarray(second, int)).mean()


def png_chunk(kind, content):
    checksum = struct.pack(">I", zlib.crc32(kind + content))
    return struct.pack(">I", len(content)) + kind + content + checksum


@given(st.sampled_from(FORMATS[:4]), st.integers(1, 8), st.integers(1, 70), st.integers(1, 70))
def test_size_and_pixels_are_upright(kind, orientation, width, height):
    stored = Image.fromarray(decoded(saved(scene(width, height), kind)))
    stored.getexif()[0x0112] = orientation
    expected = ImageOps.exif_transpose(stored)

    photo = open_photo(saved(scene(width, height), kind, orientation))

    assert (photo.width_px, photo.height_px) == expected.size
    assert np.array_equal(photo.pixels(), expected)
    assert photo.pixels().flags.c_contiguous


@given(st.integers(1, 8), st.integers(0, 260), st.integers(0, 140), st.sampled_from([20, 50, 90]))
def test_a_box_is_in_the_same_place_at_every_rotation_and_reduction(orientation, x, y, at_least):
    upright = Image.new("RGB", (301, 181))
    upright.paste("white", (x, y, x + 40, y + 40))
    turn = Image.Transpose
    undo = [turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE]
    undo += [turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270]
    stored = upright if orientation == 1 else upright.transpose(undo[orientation - 2])

    pixels = decoded(saved(stored, orientation=orientation), at_least)

    rows, columns = np.nonzero(pixels[..., 0] > 127)
    scale = 301 / pixels.shape[1]
    assert (columns.mean() + 0.5) * scale == pytest.approx(x + 20, abs=scale * 1.2)
    assert (rows.mean() + 0.5) * scale == pytest.approx(y + 20, abs=scale * 1.2)


@pytest.mark.parametrize("orientation", [0, 9, 65535])
def test_an_impossible_orientation_turns_nothing(orientation):
    assert np.array_equal(decoded(saved(scene(), orientation=orientation)), decoded(saved(scene())))


@pytest.mark.parametrize(
    ("at_least", "height"), [(1, 50), (50, 50), (51, 100), (200, 200), (999, 400)]
)
def test_the_cheapest_reduction_is_chosen(at_least, height):
    assert decoded(saved(scene(640, 400)), at_least).shape == (height, height * 8 // 5, 3)


@given(st.integers(64, 90), st.integers(64, 90), st.sampled_from([8, 16, 32]))
def test_a_shrunk_decode_is_like_the_decoders_own(width, height, at_least):
    data = saved(scene(width, height), quality=95, subsampling=0)
    photo, wanted = open_photo(data), decoded(data, at_least)
    photo.pixels()
    assert difference(photo.shrunk(at_least), wanted) < 1.5
    assert np.array_equal(photo.pixels(at_least), wanted)


def test_pixels_do_not_depend_on_earlier_calls():
    data = saved(scene(640, 400))
    photo = open_photo(data)
    small = photo.pixels(50)
    assert photo.best_pixels() is small
    full = photo.pixels()
    assert np.array_equal(photo.pixels(100), decoded(data, 100))
    assert photo.best_pixels() is full


@pytest.mark.parametrize(("scale", "height"), [(1, 200), (0.26, 200), (0.25, 100), (0.01, 50)])
def test_the_best_pixels_shrink_to_what_is_enough_with_no_second_decode(scale, height):
    (photo := open_photo(saved(scene(640, 400)))).pixels(200)
    photo._file.data = b""
    assert len(photo.best_pixels(scale)) == height


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {}), ("RGB", {"keep_rgb": True}), ("RGB", {"progressive": True}), ("CMYK", {})],
)
def test_the_sharpest_is_grey_until_colour_is_at_hand(mode, options, orientation):
    data = saved(scene().convert(mode), orientation=orientation, quality=95, **options)
    grey = (photo := open_photo(data)).sharpest()
    assert difference(grey, Image.fromarray(colour := photo.pixels()).convert("L")) < 2
    assert photo.sharpest() is colour


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("JPEG", "RGB", {"restart_marker_rows": 1}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        ("PNG", "RGBA", {}),
        ("PNG", "LA", {}),
        ("PNG", "P", {"transparency": bytes(range(256))}),
        ("PNG", "1", {}),
        ("TIFF", "CMYK", {}),
        ("TIFF", "RGBA", {"compression": "tiff_lzw"}),
        ("WEBP", "RGBA", {}),
        ("BMP", "RGB", {}),
    ],
)
def test_every_colour_mode_becomes_rgb(kind, mode, options):
    image = scene().convert(mode)
    pixels = decoded(saved(image, kind, **({"quality": 95} if kind == "JPEG" else {}), **options))
    assert (pixels.shape, pixels.dtype) == ((64, 96, 3), np.uint8)
    assert difference(pixels, image.convert("RGB")) < 3


@pytest.mark.parametrize("extension", [".png", ".tiff"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bits_are_rescaled(extension, channels):
    ramp = np.tile(np.arange(256, dtype=np.uint16)[None, :, None], (8, 1, channels))
    ramp[..., 3:] = 255
    data = cv2.imencode(extension, ramp * 257)[1].tobytes()
    assert np.array_equal(decoded(data)[0, :, 1], np.arange(256))


def test_measurements_are_not_taken_for_a_photo():
    with pytest.raises(UnreadablePhotoError, match="32-bit"):
        open_photo(saved(Image.new("F", (8, 8)), "TIFF"))


def test_an_mpo_gives_its_first_frame():
    data = saved(scene(), "MPO", save_all=True, append_images=[Image.new("RGB", (32, 32))])
    assert np.array_equal(decoded(data), decoded(saved(scene())))


def without_scan_parameters(data):
    end = data.index(b"\xff\xda") + 14
    return data[: end - 3] + bytes(3) + data[end:]


@pytest.mark.parametrize(
    "quirk",
    [
        lambda data: data + b"trailer \xff\xd8\xff" * 100,
        lambda data: data[:-2],
        lambda data: data[:-2] + b"spare bytes" * 3 + data[-2:],
        lambda data: data[:-2] + bytes(5000) + data[-2:],
        lambda data: data[:20] + b"stray" + data[20:],
        lambda data: data[:11] + b"\x07" + data[12:],
        lambda data: data[:20] + b"\xff\xe2\x00\x10ICC_PROFILE\0\x09\x01" + data[20:],
        without_scan_parameters,
    ],
    ids=["trailer", "no end", "spare", "padding", "stray", "JFIF 7", "ICC", "scan header"],
)
def test_a_whole_picture_in_an_untidy_jpeg_is_read(quirk):
    data = saved(scene())
    assert np.array_equal(decoded(quirk(data)), decoded(data))


def padded(data, spare):
    start = data.index(b"\xff\xda")
    return data[:start] + re.sub(rb"(?=\xff[\xd0-\xd7])", spare, data[start:])


@pytest.mark.parametrize("spare", [b"\0", b"\0\0", b"ab", bytes(12), b"\xff\xff"])
@pytest.mark.parametrize("at_least", [None, 8])
@pytest.mark.parametrize("progressive", [False, True])
def test_spare_bytes_before_each_restart_marker_are_passed_over(spare, at_least, progressive):
    data = saved(scene(320, 400), restart_marker_rows=1, progressive=progressive)
    assert np.array_equal(decoded(padded(data, spare), at_least), decoded(data, at_least))


def test_spare_bytes_excuse_no_damage_after_them():
    data = padded(saved(scene(320, 400), restart_marker_rows=1), b"ab")
    last = data.rindex(b"\xff\xd3")
    for damaged in (data[:last], data[: last - 60] + data[last:]):
        with pytest.raises(UnreadablePhotoError):
            decoded(damaged)


def test_rare_chroma_subsampling_is_read():
    # Mid grey codes every block as zeros, so any layout of blocks can be written out.
    data = bytearray(saved(Image.new("L", (16, 16), 128).convert("RGB"), subsampling=0))
    frame, scan = data.index(b"\xff\xc0"), data.index(b"\xff\xda") + 14
    data[frame + 11], data[frame + 14], data[frame + 17] = 0x22, 0x21, 0x12
    luma, chroma = "001010", "0000"
    data[scan:-2] = int(luma * 4 + chroma * 4, 2).to_bytes(5)
    assert np.array_equal(decoded(bytes(data)), np.full((16, 16, 3), 128))
    assert np.array_equal(open_photo(bytes(data)).sharpest(), np.full((16, 16), 128))


def test_broken_png_metadata_does_not_cost_the_picture():
    data = saved(scene(), "PNG")
    broken = png_chunk(b"iCCP", b"name\0\0not zlib")[:-4] + bytes(4) + png_chunk(b"eXIf", b"junk")
    assert np.array_equal(decoded(data[:33] + broken + data[33:]), scene())


@given(st.sampled_from(FORMATS), st.floats(0.01, 0.97), st.booleans(), st.sampled_from([None, 8]))
def test_a_truncated_file_is_never_padded(kind, share, progressive, at_least):
    data = saved(scene(), kind, progressive=progressive)
    with pytest.raises(UnreadablePhotoError):
        decoded(data[: int(len(data) * share)], at_least)


@pytest.mark.parametrize("tail", [b"", b"\xff\xd9", bytes(9000), bytes(9000) + b"\xff\xd9"])
def test_half_a_jpeg_is_reported_however_it_ends(tail):
    data = saved(scene(320, 200))
    with pytest.raises(UnreadablePhotoError, match="truncated"):
        decoded(data[: len(data) // 2] + tail)


def test_endless_progressive_scans_are_refused():
    data = saved(scene(), progressive=True)
    last_scan = data[data.rindex(b"\xff\xda") : -2]
    with pytest.raises(UnreadablePhotoError, match="more than 200 progressive scans"):
        decoded(data[:-2] + last_scan * 200 + data[-2:])


def test_a_progressive_jpeg_that_lacks_its_last_scan_is_truncated():
    data = saved(scene(), progressive=True)
    with pytest.raises(UnreadablePhotoError, match="truncated"):
        decoded(data[: data.rindex(b"\xff\xc4")])


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"<html>", "not a JPEG")])
def test_other_files_are_refused_without_pillows_open(data, cause, monkeypatch):
    monkeypatch.delattr(Image, "open")
    with pytest.raises(UnreadablePhotoError, match=cause):
        open_photo(data)


@given(st.sampled_from(FORMATS), st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255))))
def test_damage_gives_pixels_of_the_stated_size_or_a_clear_error(kind, changes):
    data = bytearray(saved(scene(24, 16), kind, orientation=6))
    for place, value in changes:
        data[int(place * len(data))] = value
    try:
        photo = open_photo(bytes(data))
        if photo.width_px * photo.height_px < 1e6:
            assert photo.pixels().shape == (photo.height_px, photo.width_px, 3)
    except UnreadablePhotoError as error:
        assert str(error).startswith("the ")


def stating_size(kind, width, height):
    data = saved(scene(), kind)
    if kind == "PNG":
        header = png_chunk(b"IHDR", struct.pack(">II", width, height) + data[24:29])
        return data[:8] + header + data[33:]
    size = data.index(b"\xff\xc0") + 5
    return data[:size] + struct.pack(">HH", height, width) + data[size + 4 :]


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_the_pixel_limit_is_checked_from_the_header(kind):
    assert open_photo(stating_size(kind, 14204, 10652)).width_px == 14204
    with pytest.raises(PhotoTooLargeError, match=r"15000 x 15000 .* 160 megapixels"):
        open_photo(stating_size(kind, 15000, 15000))


@given(st.lists(st.sampled_from([0xFF, 0xD9, 0]), max_size=9).map(bytes), st.integers(0, 10))
def test_the_end_marker_is_found_at_odd_and_even_places(data, start):
    assert _find_end(data, start) == data.find(b"\xff\xd9", start)
