"""Small exports in each tool's form. Photos have 100 x 50 pixels, and the usual box is BOX."""

import io
import json

import numpy as np
from PIL import Image

from bladeray.datasets.labelled import read_leniently

BOX = [20, 10, 60, 30]
ROW = "0 0.4 0.4 0.4 0.4\n"
PHOTO = object()
TRIANGLE = [[20, 10], [60, 15], [50, 30]]


def jpeg(**options):
    Image.new("RGB", (100, 50)).save(content := io.BytesIO(), "JPEG", **options)
    return content.getvalue()


def lay_out(root, files):
    for name, content in files.items():
        content = jpeg() if content is PHOTO else content
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def read(root, files, **options):
    return read_leniently(lay_out(root, files), **options)


def summary(dataset):
    return sorted(
        (
            photo.path.relative_to(dataset.root).as_posix(),
            photo.split,
            [
                (label.name, np.round(box, 1).astype(float).round(1).tolist())
                for label, box in zip(photo.labels, photo.boxes_px(100, 50), strict=True)
            ],
        )
        for photo in dataset.photos
    )


def coco(name="a.jpg", **annotation):
    return {
        "images": [{"id": 7, "file_name": name, "width": 100, "height": 50}],
        "categories": [{"id": 1, "name": "crack"}],
        "annotations": [
            {"id": 3, "image_id": 7, "category_id": 1, "bbox": [20, 10, 40, 20]} | annotation
        ],
    }


def voc(more="", name="crack", head=""):
    return (
        f"<annotation>{head}<size><width>100</width><height>50</height></size><object>"
        f"<name>{name}</name><bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>30</ymax>"
        f"</bndbox>{more}</object></annotation>"
    )


def cvat(shape='<box label="crack" xtl="20" ytl="10" xbr="60" ybr="30"/>', image='name="a.jpg"'):
    return (
        "<annotations><version>1.1</version><meta><task><labels><label><name>crack</name></label>"
        "<label><name>blurred</name><type>tag</type></label></labels></task></meta>"
        f'<image id="0" {image} width="100" height="50">{shape}</image></annotations>'
    )


def labelme(kind="rectangle", points=((60, 10), (20, 30)), **shape):
    return {
        "version": "5.5.0",
        "flags": {},
        "shapes": [{"label": "crack", "points": points, "shape_type": kind, "flags": {}} | shape],
        "imagePath": "..\\old\\a.jpg",
        "imageData": None,
        "imageHeight": 50,
        "imageWidth": 100,
    }


def region(**value):
    value = value or {"x": 20, "y": 20, "width": 40, "height": 40, "rectanglelabels": ["crack"]}
    size = {"original_width": 100, "original_height": 50}
    return {"id": "r1", "from_name": "label", "value": value, **size}


def label_studio(*results, image="/data/upload/1/0a1b2c3d-a.jpg"):
    annotation = {"result": [*results] or [region()], "was_cancelled": False}
    return [{"id": 1, "data": {"image": image}, "annotations": [annotation], "predictions": []}]


def vott():
    asset = {"name": "a.jpg", "path": "file:C:/my%20photos/a.jpg", "state": 2}
    asset["size"] = {"width": 100, "height": 50}
    box = {"left": 20, "top": 10, "width": 40, "height": 20}
    regions = [{"id": "r1", "type": "RECTANGLE", "tags": ["crack"], "boundingBox": box}]
    return {"tags": [{"name": "crack"}], "assets": {"f0": {"asset": asset, "regions": regions}}}


def createml():
    box = {"label": "crack", "coordinates": {"x": 40, "y": 20, "width": 40, "height": 20}}
    return [{"image": "a.jpg", "annotations": [box]}]
