"""Fetch a large tar's headers from many places at once.

A tar has no index: each header tells where the next one is, which in a bucket is one request after
another. Here each stretch of the file is searched for a header, and followed from there. The result
is only a cache of the file's bytes, so something that merely looks like a header does no harm.
"""

import tarfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, pairwise
from tarfile import BLOCKSIZE

from bladeray.sources.file import SourceFile
from bladeray.storage.store import Store

_MOST_STRETCHES = 32
_SHORTEST_STRETCH_BYTES = 64 * 2**20
_SEARCH_STEP_BYTES, _LONGEST_SEARCH_BYTES = 2**20, 32 * 2**20
_WINDOW_BYTES = 4 * BLOCKSIZE
"""The block before a header, which tarfile also reads, and an extended header before the usual."""
_MOST_BLOCKS = 2**18
_MAGIC, _MAGIC_AT = b"ustar", 257


def header_blocks(store: Store, tar: SourceFile) -> dict[int, bytes]:
    """Blocks at and around the headers, by their offset. Any may be missing."""
    count = min(tar.size_bytes // _SHORTEST_STRETCH_BYTES, _MOST_STRETCHES)
    if count < 2:
        return {}
    edges = [tar.size_bytes // BLOCKSIZE * n // count * BLOCKSIZE for n in range(count + 1)]

    def fetch(stretch: tuple[int, int]) -> list[tuple[int, bytes]]:
        return [*islice(_follow(store, tar.key, *stretch), _MOST_BLOCKS // count)]

    with ThreadPoolExecutor(count) as pool:
        return dict(block for blocks in pool.map(fetch, pairwise(edges)) for block in blocks)


def _follow(store: Store, key: str, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    position = _first_header(store, key, start, end)
    window: dict[int, bytes] = {}
    with suppress(tarfile.HeaderError):
        while position < end:
            if position not in window:
                window = _blocks(store, key, max(position - BLOCKSIZE, 0), _WINDOW_BYTES)
                yield from window.items()
            header = tarfile.TarInfo.frombuf(window.get(position, b""), "latin-1", "strict")
            position += BLOCKSIZE + -(-max(header.size, 0) // BLOCKSIZE) * BLOCKSIZE


def _first_header(store: Store, key: str, start: int, end: int) -> int:
    """`end` where none is near."""
    for step in range(start, min(start + _LONGEST_SEARCH_BYTES, end), _SEARCH_STEP_BYTES):
        for offset, block in _blocks(store, key, step, _SEARCH_STEP_BYTES).items():
            if block.startswith(_MAGIC, _MAGIC_AT):
                return offset
    return end


def _blocks(store: Store, key: str, start: int, length: int) -> dict[int, bytes]:
    content = store.read(key, start, length)
    return {start + at: content[at : at + BLOCKSIZE] for at in range(0, len(content), BLOCKSIZE)}
