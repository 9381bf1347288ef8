"""The limit on a photo's metadata, which keeps a small file from costing much time or memory."""

import io

from bladeray.errors import UnreadablePhotoError

MAX_METADATA_BYTES = 4 * 2**20


def check_metadata_size(size_bytes: int, kind: str) -> None:
    if size_bytes > MAX_METADATA_BYTES:
        raise UnreadablePhotoError(
            f"the photo's {kind} is above the limit of {MAX_METADATA_BYTES // 2**20} MB: "
            "export it again without layers or editing history"
        )


class TagReader(io.BytesIO):
    """Holds the TIFF or EXIF tags that Pillow reads to the limit."""

    _read_bytes = 0

    def read(self, size: int | None = -1, /) -> bytes:
        content = super().read(size)
        self._read_bytes += len(content)
        check_metadata_size(self._read_bytes, "list of tags")
        return content
