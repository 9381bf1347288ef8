"""People annotate a report's CSV files in a spreadsheet. The next report must not lose that."""

import json
import logging
from collections.abc import Mapping

import xxhash

from bladeray.records.lease import RECORDS_FOLDER
from bladeray.report.paths import SHEETS
from bladeray.storage.store import Store

_DIGESTS_KEY = f"{RECORDS_FOLDER}/sheets.json"

_log = logging.getLogger(__name__)


def set_aside_edited(store: Store, files: Mapping[str, bytes]) -> None:
    """Call it before `files` are written. Edits to a sheet from release 0.1.0 cannot be told."""
    if not (sheets := [key for key in SHEETS if key in files]):
        return
    ours = json.loads(store.read(_DIGESTS_KEY)) if store.find(_DIGESTS_KEY) else {}
    for key in sheets:
        present = store.read(key) if store.find(key) else b""
        digest = xxhash.xxh3_64_hexdigest(present)
        if present and key in ours and digest not in ours[key]:
            copy = f"{key.removesuffix('.csv')}-edited-{digest[:8]}.csv"
            store.write(copy, present)
            _log.warning("%s/%s had your edits, and is now %s", store.location, key, copy)
        # Both, in case the job dies before it has replaced the file.
        ours[key] = [digest, xxhash.xxh3_64_hexdigest(files[key])]
    store.write(_DIGESTS_KEY, json.dumps(ours).encode())
