"""What a file is, as far as its name and size tell."""

import re

from bladeray.sources.file import MAX_FILE_BYTES, Refusal

PHOTO_SUFFIXES = frozenset(
    ["jpg", "jpeg", "jpe", "jfif", "mpo", "png", "tif", "tiff", "webp", "bmp"]
)
CONTAINER_SUFFIXES = frozenset(["zip", "tar"])
RAW = Refusal("skipped", "a camera raw file")
THERMAL = Refusal("skipped", "a thermal image, which the models were not trained on")

_UNPACK = "unpack it, or pack it as a single zip or an uncompressed tar"
_REFUSAL_BY_SUFFIX = {
    suffix: refusal
    for suffixes, refusal in {
        "mp4 mov avi mkv m4v mts wmv lrf lrv": Refusal("skipped", "a video"),
        "dng raw arw cr2 cr3 nef orf raf rw2 iiq 3fr": RAW,
        "heic heif avif jxl jp2": Refusal("unreadable", "an unsupported format: save it as JPEG"),
        "zip tar": Refusal("unreadable", "an archive inside an archive: unpack the outer one"),
        "gz tgz bz2 tbz2 xz txz zst 7z rar z01 001": Refusal(
            "unreadable", f"an archive that cannot be read in place: {_UNPACK}"
        ),
    }.items()
    for suffix in suffixes.split()
}
_LITTER = re.compile(
    r"(?:^|/)(?:\._[^/]*|\.DS_Store|__MACOSX|\.Trash(?:es|-\d+)?|\.Spotlight-V100|\.fseventsd"
    r"|\.TemporaryItems|\.AppleDouble|\.thumbnails|@eaDir|Icon\r|(?:eh)?Thumbs\.db|desktop\.ini"
    r"|\$RECYCLE\.BIN|System Volume Information|lost\+found|[^/]*:Zone\.Identifier)(?=/|\Z)",
    re.IGNORECASE,
)
_THERMAL_NAME = re.compile(  # DJI's, and Autel's.
    r"(?:^|/)(?:DJI_(?:\d{14}_)?\d{4}_(?:T|THRM)|IRX_\d{4,})(?:[_ -][^/]*)?\.\w+\Z", re.IGNORECASE
)


def suffix_of(path: str) -> str:
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def litter_start(path: str) -> int | None:
    """Where in the path an operating system's housekeeping begins."""
    found = _LITTER.search(path)
    return found.start() if found else None


def refusal_of(path: str, size_bytes: int, problem: str | None = None) -> Refusal | None:
    """None for a file worth reading. `problem` is a known reason why it cannot be read."""
    suffix = suffix_of(path)
    if litter_start(path) is not None:
        return Refusal("skipped", "an operating system's housekeeping file")
    if suffix in _REFUSAL_BY_SUFFIX:
        return _REFUSAL_BY_SUFFIX[suffix]
    # Object keys often have no extension, so such a file is judged by its content.
    if suffix and suffix not in PHOTO_SUFFIXES:
        return Refusal("skipped", f"not a photo (.{suffix})")
    if _THERMAL_NAME.search(path):
        return THERMAL
    if problem:
        return Refusal("unreadable", problem)
    if size_bytes > MAX_FILE_BYTES:
        sizes = f"{size_bytes / 2**20:,.0f} MB, above the limit of {MAX_FILE_BYTES // 2**20} MB"
        return Refusal("unreadable", f"the file is {sizes}")
    if size_bytes == 0:
        return Refusal("unreadable" if suffix else "skipped", "the file is empty")
    return None
