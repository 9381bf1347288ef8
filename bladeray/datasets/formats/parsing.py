"""Read a label file as text, JSON, XML or YAML, within limits on its size and depth."""

import io
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import yaml
from defusedxml import ElementTree

from bladeray.errors import BladerayError, UsageError
from bladeray.storage.location import read_file

LARGEST_MB = {"text": 32, "JSON": 256, "XML": 64, "YAML": 2}
DEEPEST = 64
MOST_YAML_VALUES = 200_000

_JSON_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_BRACKET_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_STEPS_AT_ONCE = 2**20


def start_of(path: Path, length: int = 400) -> bytes:
    """Enough to tell what a file is. One that cannot be opened is reported when it is read."""
    try:
        with path.open("rb") as file:
            return file.read(length)
    except OSError:
        return b""


def read_text(path: Path, kind: str = "text") -> str:
    try:
        return _read(path, kind).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BladerayError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def read_json(path: Path) -> Any:
    content = _read(path, "JSON")
    steps = _JSON_STRING.sub(b"", content).translate(_BRACKET_STEPS, _NOT_BRACKETS)
    depth = 0
    for start in range(0, len(steps), _STEPS_AT_ONCE):
        depths = depth + np.frombuffer(steps[start : start + _STEPS_AT_ONCE], np.int8).cumsum()
        _check_depth(path, depths.max())
        depth = depths[-1]
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise BladerayError(f"{path} is not valid JSON: {error}") from None


def read_xml(path: Path) -> Element:
    """Tags come in lower case and without a namespace."""
    depth, element = 0, Element("")
    try:
        for event, element in ElementTree.iterparse(
            io.BytesIO(_read(path, "XML")), ("start", "end")
        ):
            depth += 1 if event == "start" else -1
            _check_depth(path, depth)
            element.tag = element.tag.rpartition("}")[2].lower()
    except (ParseError, ValueError, LookupError) as error:
        raise BladerayError(f"{path}: not valid XML: {error}") from None
    return element


def read_yaml(path: Path) -> Any:
    """Every value is text, since a class may be named `no` or `01`."""
    text = read_text(path, "YAML")
    try:
        _check_expanded_size(path, text)
        return yaml.load(text, _TextLoader)
    except yaml.YAMLError as error:
        raise BladerayError(f"{path} is not valid YAML: {error}") from None


class _TextLoader(yaml.BaseLoader):
    """PyYAML would keep the last of two equal keys, and so lose a class or a split."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            ((key, _),) = Counter(key.value for key, _ in node.value).most_common(1)
            raise yaml.YAMLError(f"it gives `{key}` twice")
        return mapping


def _read(path: Path, kind: str) -> bytes:
    try:
        return read_file(path, LARGEST_MB[kind])
    except UsageError as error:
        raise BladerayError(str(error)) from None


def _check_depth(path: Path, depth: int) -> None:
    if depth > DEEPEST:
        raise BladerayError(f"{path} is nested deeper than the limit of {DEEPEST} levels")


def _check_expanded_size(path: Path, text: str) -> None:
    """An alias counts as all that it stands for: a few nested ones can stand for billions."""
    count = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            _check_depth(path, len(opened))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, count_before = opened.pop()
            sizes[anchor] = count - count_before
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if count > MOST_YAML_VALUES:
            raise BladerayError(
                f"{path} expands to more than the limit of {MOST_YAML_VALUES:,} values"
            )
