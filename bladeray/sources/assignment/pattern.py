"""`--pattern`: site, turbine, blade and side from the end of a path, or from its start."""

import re

from bladeray.errors import UsageError
from bladeray.sources.assignment.folders import as_folders
from bladeray.sources.assignment.names import tidy

FIELDS = ("site", "turbine", "blade", "side")
_FIELD_LIST = "{site}, {turbine}, {blade} and {side}"
_LONGEST_NAME = 255


class Pattern:
    """A field takes as few characters as it can, `*` takes any, and neither crosses a `/`.

    One that ends in `/...` reads the first folders below SOURCE, with anything beneath them.
    """

    def __init__(self, text: str) -> None:
        self.fields: set[str] = set()
        self.starts_at_source = text.endswith("/...")
        plain = tidy(text).lstrip("/").removesuffix("..." if self.starts_at_source else "")
        body, extension = re.findall(r"(?s)(.*?)(\.[A-Za-z]\w{1,3})?\Z", plain)[0]
        tokens = re.findall(r"\{[^{}/]*\}|\*+|[^{}*]+|[{}]", body)
        expression = "".join(self._translate(token, text) for token in tokens)
        if not self.fields:
            raise UsageError(f"--pattern {text!r} needs one of {_FIELD_LIST}")
        if extension:
            expression += f"(?i:{re.escape(extension)})"
        elif body.endswith("/"):
            expression += "[^/]*"
        elif body.endswith("}"):  # The extension is no part of an id.
            expression += r"(?:\.[A-Za-z]\w{1,3})?"
        self._expression = re.compile(expression)
        self._depth = body.count("/") + 1

    def match(self, path: str) -> dict[str, str] | None:
        for spelling in dict.fromkeys((as_folders(path), path)):
            names = spelling.split("/")
            names = names[: self._depth] if self.starts_at_source else names[-self._depth :]
            # No file system allows a longer name, and matching one could take very long.
            if max(map(len, names)) <= _LONGEST_NAME and (
                found := self._expression.fullmatch("/".join(names))
            ):
                return found.groupdict()
        return None

    def _translate(self, token: str, text: str) -> str:
        if token.startswith("*"):
            return "[^/]*"
        if token[0] not in "{}":
            return re.escape(token)
        field = token[1:-1]
        if field not in FIELDS:
            raise UsageError(f"--pattern {text!r} has {token}: the fields are {_FIELD_LIST}")
        if field in self.fields:
            return f"(?P={field})"
        self.fields.add(field)
        return f"(?P<{field}>[^/]+?)"
