import io
import math
import struct
from dataclasses import astuple
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.PngImagePlugin import PngInfo

from bladeray.errors import UnreadablePhotoError
from bladeray.photo.camera import Camera
from bladeray.photo.decode import open_photo
from bladeray.sources.kinds import THERMAL, refusal_of

NEAR_AARHUS = {1: "N", 2: (56.0, 9.0, 36.0), 3: "E", 4: (10.0, 12.0, 0.0)}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")


def exif_of(tags=None, gps=None, make="DJI", model=""):
    exif = Image.Exif()
    exif[Base.Make], exif[Base.Model] = make, model
    exif[IFD.Exif] = tags or {Base.ISOSpeedRatings: 100}
    exif[IFD.GPSInfo] = gps or {GPS.GPSAltitude: 1.0}
    return exif.tobytes()


def xmp_of(**fields):
    attributes = " ".join(f'drone-dji:{name}="{value}"' for name, value in fields.items())
    return f"<x:xmpmeta><rdf:Description {attributes}/></x:xmpmeta>".encode()


def packet(content, prefix="drone-dji"):
    return f"""<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:{prefix}="http://www.dji.com/drone-dji/1.0/">{content}
</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>""".encode()


def photo_with(exif=b"", xmp=b"", size=(80, 60), kind="JPEG", **options):
    file, text = io.BytesIO(), PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp.decode(errors="replace"), zip=True)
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

    photo = photo_with(bytes(exif), b'<a drone-dji:GimbalYawDegree="' + junk + b'"/>')

    assert photo.pixels().size == 80 * 60 * 3
    assert all(math.isfinite(value) for value in astuple(photo.camera)[1:] if value is not None)


def test_thermal_cameras_are_recognised():
    readings = b"\xff\xe3\xff\xff" + bytes(65533)
    assert photo_with(xmp=xmp_of(ImageSource="InfraredCamera")).camera.thermal
    assert photo_with(extra=b"\xff\xe1\x00\x08FLIR\0\0").camera.thermal
    assert photo_with(exif_of(), extra=readings).camera.thermal
    assert not photo_with(extra=readings).camera.thermal
    assert not photo_with(exif_of(), xmp_of(ImageSource="WideCamera"), (640, 512)).camera.thermal


@pytest.mark.parametrize(
    "options",
    [
        {"exif": exif_of(), "extra": b"\xff\xe4\xff\xff" + bytes(65533)},
        {"xmp": packet("<s:CameraSource xmlns:s='urn:skydio'>INFRARED</s:CameraSource>")},
        {"xmp": packet("<c:BandName><rdf:Seq>\n<rdf:li>LWIR</rdf:li></rdf:Seq></c:BandName>")},
        {"exif": exif_of(make="FLIR", model="Boson 640"), "size": (640, 512)},
        {"exif": exif_of(make="Teledyne", model="Boson+"), "size": (1280, 1024)},
        {"exif": exif_of(model="XT S"), "size": (640, 512)},
        {"exif": exif_of(make="Autel Robotics", model="XT709"), "size": (640, 512)},
    ],
)
def test_other_makers_thermal_frames_are_recognised(options):
    assert photo_with(**options).camera.thermal


def test_thermal_frames_without_metadata_are_recognised():
    Image.new("I;16", (640, 512)).save(file := io.BytesIO(), "TIFF")
    assert open_photo(file.getvalue()).camera.thermal
    assert refusal_of("T1/IRX_0012.JPG", 9) == THERMAL


def test_the_same_drones_ordinary_photos_are_not_thermal():
    assert refusal_of("T1/MAX_0012.JPG", 9) is None
    assert not photo_with(xmp=packet("<s:CameraSource>COLOR</s:CameraSource>")).camera.thermal
    assert not photo_with(exif_of(model="XT2"), size=(1600, 1200)).camera.thermal
    assert not photo_with(exif_of(make="Autel Robotics"), size=(1280, 960)).camera.thermal


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("prefix", ["drone-dji", "ns1"])
def test_xmp_as_elements_gives_the_same_values(kind, prefix):
    fields = {"RelativeAltitude": "+30.1", "GimbalYawDegree": "-12", "LRFStatus": "Normal"}
    fields["LRFTargetDistance"] = "7.5"
    elements = [f"\n <{prefix}:{name}>\n{text}</{prefix}:{name}>" for name, text in fields.items()]
    camera = photo_with(xmp=packet("".join(elements), prefix), kind=kind).camera
    assert camera == photo_with(xmp=xmp_of(**fields)).camera
    assert (camera.relative_altitude_m, camera.yaw_deg, camera.range_m) == (30.1, -12, 7.5)


@pytest.mark.parametrize("text", [b"R&D", b"\0\xfc\x01", b"&outside;"])
def test_bad_text_in_xmp_costs_no_other_field(text):
    xmp = xmp_of(SelfData="*", RelativeAltitude="+5").replace(b"*", text)
    doctype = b'<!DOCTYPE x [<!ENTITY outside "expanded">]>'
    assert photo_with(xmp=doctype + xmp).camera.relative_altitude_m == 5


def test_gimbal_angles_that_are_all_zero_are_unknown():
    angles = {f"Gimbal{axis}Degree": "+0.00" for axis in ("Yaw", "Pitch", "Roll")}
    assert photo_with(xmp=xmp_of(**angles)).camera == Camera()
    camera = photo_with(xmp=xmp_of(**angles | {"GimbalPitchDegree": "-0.10"})).camera
    assert (camera.yaw_deg, camera.pitch_deg, camera.roll_deg) == (0, -0.1, 0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_too_much_xmp_is_refused(kind):
    xmp = b" " * (5 * 2**20)
    segment = b"\xff\xe1\xff\xff" + b"http://ns.adobe.com/xap/1.0/\0".ljust(65533)
    options = {"JPEG": {"extra": segment * 80}, "TIFF": {"tiffinfo": {700: xmp}}}
    with pytest.raises(UnreadablePhotoError, match="above the limit of 4 MB"):
        photo_with(kind=kind, **options.get(kind, {"xmp": xmp}))


def test_exif_is_read_no_further_than_the_limit():
    tags = struct.pack("<HHII", 270, 7, 5 * 2**20, 8) + struct.pack("<HHII", 274, 3, 1, 6)
    exif = b"II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(6 * 2**20)
    assert photo_with(exif, kind="PNG").pixels().shape == (60, 80, 3)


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
