import io
import math
from dataclasses import astuple
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.PngImagePlugin import PngInfo

from bladeray.photo.camera import Camera
from bladeray.photo.decode import open_photo

NEAR_AARHUS = {1: "N", 2: (56.0, 9.0, 36.0), 3: "E", 4: (10.0, 12.0, 0.0)}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")


def exif_of(tags=None, gps=None):
    exif = Image.Exif()
    exif[Base.Make] = "DJI"
    exif[IFD.Exif] = tags or {Base.ISOSpeedRatings: 100}
    exif[IFD.GPSInfo] = gps or {GPS.GPSAltitude: 1.0}
    return exif.tobytes()


def xmp_of(**fields):
    attributes = " ".join(f'drone-dji:{name}="{value}"' for name, value in fields.items())
    return f"<x:xmpmeta><rdf:Description {attributes}/></x:xmpmeta>".encode()


def photo_with(exif=b"", xmp=b"", size=(80, 60), kind="JPEG", **options):
    file, text = io.BytesIO(), PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp.decode(errors="replace"))
    Image.new("RGB", size).save(file, kind, exif=exif, xmp=xmp, pnginfo=text, **options)
    return open_photo(file.getvalue())


def test_a_bare_file_says_nothing():
    assert photo_with().camera == Camera()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_and_xmp_fill_the_camera(kind):
    exif = exif_of({Base.DateTimeOriginal: "2025:06:17 11:24:57"}, NEAR_AARHUS)
    xmp = xmp_of(
        RelativeAltitude="+84.10",
        GimbalYawDegree="-12.5",
        GimbalPitchDegree="610/1000",
        GimbalRollDegree="+0.00",
        RtkFlag=50,
        LRFStatus="Normal",
        LRFTargetDistance=7.5,
        CalibratedFocalLength=3700,
    )
    assert photo_with(exif, xmp, kind=kind).camera == Camera(
        datetime(2025, 6, 17, 11, 24, 57),
        *(pytest.approx(56.16), pytest.approx(10.2), 84.1, -12.5, 0.61, 0, 3700, 7.5, True),
    )


def test_a_tiff_has_a_position():
    camera = photo_with(exif_of(gps=NEAR_AARHUS), kind="TIFF").camera
    assert (camera.latitude, camera.longitude) == pytest.approx((56.16, 10.2))


@given(st.floats(0.01, 89.9), st.floats(0.01, 179.9), st.sampled_from("NS"), st.sampled_from("EW"))
def test_any_position_is_read_back(latitude, longitude, north, east):
    def parts(angle):
        return (int(angle), int(angle * 60 % 60), round(angle * 3600 % 60, 4))

    gps = {1: north, 2: parts(latitude), 3: east, 4: parts(longitude)}
    camera = photo_with(exif_of(gps=gps)).camera
    assert camera.latitude == pytest.approx(latitude * (1 if north == "N" else -1), abs=1e-6)
    assert camera.longitude == pytest.approx(longitude * (1 if east == "E" else -1), abs=1e-6)


@pytest.mark.parametrize(
    ("gps", "xmp"),
    [
        ({**NEAR_AARHUS, 2: (0.0, 0.0, 0.0), 4: (0.0, 0.0, 0.0)}, b""),
        ({**NEAR_AARHUS, 2: (95.0, 0.0, 0.0)}, b""),
        ({**NEAR_AARHUS, 3: ""}, b""),
        (NEAR_AARHUS, xmp_of(GpsStatus="Invalid")),
        (None, xmp_of(GpsLatitude="56.1")),
    ],
)
def test_a_doubtful_position_is_unknown(gps, xmp):
    camera = photo_with(exif_of(gps=gps), xmp).camera
    assert (camera.latitude, camera.longitude) == (None, None)


def test_xmp_may_be_misspelt_unbalanced_or_written_as_elements():
    xmp = b"<a drone-dji:GpsLatitude='56.1' \x01><drone-dji:GpsLongtitude>-3.5</drone-dji:Gps"
    camera = photo_with(xmp=xmp).camera
    assert (camera.latitude, camera.longitude) == (56.1, -3.5)


@pytest.mark.parametrize("value", ["", "nan", "inf", "1/0", "1e9", "north", "\x02"])
def test_one_bad_field_is_null_and_the_rest_stay(value):
    exif = exif_of({Base.MakerNote: b"", Base.DateTimeOriginal: "0000:00:00 00:00:00"})
    xmp = xmp_of(GimbalYawDegree=value, RelativeAltitude="+5")
    assert photo_with(exif, xmp).camera == Camera(relative_altitude_m=5)


@pytest.mark.parametrize(("status", "distance"), [("TooFar", 30), ("Normal", 0)])
def test_a_laser_that_missed_gives_no_range(status, distance):
    xmp = xmp_of(LRFStatus=status, LRFTargetDistance=distance)
    assert photo_with(xmp=xmp).camera.range_m is None


@pytest.mark.parametrize(
    ("size", "zoom", "expected"),
    [((400, 300), 1, 370), ((300, 400), 1, 370), ((300, 300), 1, None), ((400, 300), 2, None)],
)
def test_focal_length_follows_a_resize_and_not_a_crop_or_zoom(size, zoom, expected):
    tags = {Base.ExifImageWidth: 4000, Base.ExifImageHeight: 3000, Base.DigitalZoomRatio: zoom}
    photo = photo_with(exif_of(tags), xmp_of(CalibratedFocalLength=3700), size)
    assert photo.camera.focal_length_px == expected


@given(st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255))), st.binary(max_size=60))
def test_damaged_metadata_never_costs_the_photo(changes, junk):
    tags = {Base.DateTimeOriginal: "2025:06:17 11:24:57", Base.FocalLengthIn35mmFilm: 24}
    exif = bytearray(exif_of(tags, NEAR_AARHUS))
    for place, value in changes:
        exif[6 + int(place * (len(exif) - 6))] = value

    photo = photo_with(bytes(exif), b'drone-dji:GimbalYawDegree="' + junk + b'"')

    assert photo.pixels().size == 80 * 60 * 3
    assert all(math.isfinite(value) for value in astuple(photo.camera)[1:] if value is not None)


def test_thermal_cameras_are_recognised():
    readings = b"\xff\xe3\xff\xff" + bytes(65533)
    assert photo_with(xmp=xmp_of(ImageSource="InfraredCamera")).camera.thermal
    assert photo_with(extra=b"\xff\xe1\x00\x08FLIR\0\0").camera.thermal
    assert photo_with(exif_of(), extra=readings).camera.thermal
    assert not photo_with(extra=readings).camera.thermal
    assert not photo_with(exif_of(), xmp_of(ImageSource="WideCamera"), (640, 512)).camera.thermal


def test_real_dji_files(real_data):
    visible = open_photo((real_data / "cameras/DJI_0020.JPG").read_bytes())
    thermal = open_photo((real_data / "cameras/DJI_H20T.jpg").read_bytes())

    assert visible.pixels(200).shape == (282, 500, 3)
    assert visible.camera == Camera(
        taken_at=datetime(2016, 6, 23, 16, 32, 13),
        latitude=pytest.approx(46.842778),
        longitude=pytest.approx(-91.994299),
        relative_altitude_m=40.1,
        yaw_deg=44.2,
        pitch_deg=-89.9,
        roll_deg=0,
        focal_length_px=pytest.approx(3.61 / 1.56e-3, rel=0.01),
    )
    assert thermal.camera.thermal
    assert thermal.pixels().shape == (512, 640, 3)
