"""Training reads each photo many times, so a bucket's dataset is mirrored in the cache."""

import hashlib
import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from bladeray.storage.location import open_store
from bladeray.storage.store import Store, StoredFile


def mirrored(store: Store) -> Path:
    """One folder for each address. Only what has changed since the last call is fetched."""
    name = hashlib.sha256(store.location.encode()).hexdigest()[:16]
    cache_folder = user_cache_path("bladeray") / "datasets"
    cache_folder.mkdir(parents=True, exist_ok=True)
    folder, cache, versions_key = cache_folder / name, open_store(cache_folder), f"{name}.json"
    copy = open_store(folder)
    with FileLock(f"{folder}.lock"):
        files = [file for file in store.list() if ".." not in Path(file.key).parts]
        noted = json.loads(cache.read(versions_key)) if cache.find(versions_key) else {}
        held = {file.key for file in copy.list()}
        versions = {
            x.key: x.version for x in files if x.key in held and noted.get(x.key) == x.version
        }
        # Noted first too, so that a killed run leaves no file under a version that it lacks.
        cache.write(versions_key, json.dumps(versions).encode())
        for key in held - {file.key for file in files}:
            copy.delete(key)
            with suppress(OSError):
                os.removedirs((folder / key).parent)

        def fetch(file: StoredFile) -> None:
            copy.write(file.key, store.read(file.key))
            versions[file.key] = file.version

        try:
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(fetch, [file for file in files if file.key not in versions]))
        finally:
            cache.write(versions_key, json.dumps(versions).encode())
    folder.mkdir(exist_ok=True)
    return folder
