"""XMP packets, whose fields may be attributes or elements under any prefix."""

import re

from lxml import etree

_DJI = ("{http://www.dji.com/drone-dji/1.0/}", "drone-dji:")
"""The namespace, or its usual prefix where a camera does not declare it."""
_LONGEST_NAMESPACE = 200
_PACKET_START = re.compile(rb"<[A-Za-z]")
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r"))


def read_xmp(packets: list[bytes]) -> tuple[dict[str, str], dict[str, str]]:
    """DJI's fields, and all others, by their names without a prefix."""
    dji: dict[str, str] = {}
    others: dict[str, str] = {}
    for packet in packets:
        for name, value in _fields(packet):
            fields = dji if name.startswith(_DJI) else others
            fields.setdefault(name.rpartition("}")[2].rpartition(":")[2], value.strip())
    return dji, others


def _fields(packet: bytes) -> list[tuple[str, str]]:
    # Starting at the first element leaves out any DOCTYPE, so no entity can be declared.
    if not (start := _PACKET_START.search(packet)):
        return []
    # Cameras write control bytes, bare ampersands and unbalanced tags. Recovery keeps the rest.
    parser = etree.XMLParser(recover=True, encoding="utf-8", resolve_entities=False)
    text = packet[start.start() :].translate(None, _CONTROL_BYTES).decode(errors="replace")
    if (root := etree.fromstring(text.encode(), parser)) is None:
        return []
    # Every field's name repeats its namespace, so a long one would multiply the packet's size.
    if any(len(uri) > _LONGEST_NAMESPACE for _, (_, uri) in etree.iterwalk(root, ["start-ns"])):
        return []
    # Not `attrib`, whose time grows with the square of the number of attributes.
    attributes = [(each.attrname, str(each)) for each in root.xpath("//@*")]
    elements = (each for each in root.iter(etree.Element) if each.text and each.text.strip())
    return attributes + [(_owner(each), each.text) for each in elements]


def _owner(element: etree._Element) -> str:
    """The field that an element's text belongs to, above any list that holds it."""
    in_list = element.tag.endswith("}li") and element.getparent() is not None
    field = element.getparent().getparent() if in_list else None
    return (element if field is None else field).tag
