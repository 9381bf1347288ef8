"""DEST/rules.toml, which is bladeray's copy until the user edits it, and theirs from then on."""

import hashlib

from bladeray.records.lease import RECORDS_FOLDER
from bladeray.report.paths import RULES_FILE
from bladeray.report.rules import LARGEST_FILE_MB, Rules
from bladeray.storage.store import Store

_DIGEST_KEY = f"{RECORDS_FOLDER}/rules.sha256"
_RELEASED_DEFAULT = b"4c433c3a51dd9e8029738124e0951152b6a00eee2dd29515cd6702e76c0d8bb8"
"""The digest of the default rules of release 0.1.0, which kept no digests."""


def store_rules(store: Store, rules: Rules) -> bool:
    """Make these the survey's rules. Returns False, and writes nothing, if the user's are there."""
    content, present = rules.text.encode(), _read(store, RULES_FILE)
    if present is not None:
        if present.decode("utf-8-sig", errors="replace") == rules.text:
            return True
        ours = _read(store, _DIGEST_KEY), _RELEASED_DEFAULT
        if _digest(present) not in ours:
            return False
    store.write(RULES_FILE, content)
    store.write(_DIGEST_KEY, _digest(content))
    return True


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _read(store: Store, key: str) -> bytes | None:
    """A file past the limit is cut short, which is enough to tell that it is not ours."""
    try:
        return store.read(key, length=int(LARGEST_FILE_MB * 2**20) + 1)
    except FileNotFoundError:
        return None
