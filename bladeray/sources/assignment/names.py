"""When two spellings are one name, whether they come from a folder, a pattern or a table."""

import re
import unicodedata
from functools import lru_cache

_SEPARATORS = re.compile(r"[\s\0\u200b\ufeff_.#\-\u2010-\u2015\u2212]+")
_AFTERTHOUGHT = re.compile(
    r"(?<=\d)\W*(?:\(\d+\)|[ _-]+(?:copy|kopie|part|re-?fl|new|old|final|20\d\d).*)\Z", re.I
)
_BLADE = re.compile(
    r"(?:(?:rotor)?(?:blade|blatt)[\W_]*)?(?:([A-C])|(?:R?B[\W_]*)?0?([1-3]))", re.I
)
_BLADE_WORD = re.compile(r"\Ablade[ _#-]*(?=\w*\d)", re.I)


def tidy(name: str) -> str:
    """A Mac stores `ü` as two characters, and a keyboard types it as one."""
    return unicodedata.normalize("NFC", name).strip() or name


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Equal for `WTG-01`, `wtg_01` and `WTG01`, but not for `01` and `1`, or `1-11` and `11-1`."""
    text = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"(?<!\d)-|-(?!\d)", "", _SEPARATORS.sub("-", text)) or text


def near_miss_key(name: str) -> str:
    """Equal for names that are kept apart, though they may well mean one thing."""
    key = name_key(_AFTERTHOUGHT.sub("", name))
    letters = "".join(c for c in unicodedata.normalize("NFD", key) if not unicodedata.combining(c))
    letters = re.sub(r"(?<=[aou])e", "", letters)
    return re.sub(r"\A(?:wtg|wea|wka|wt|turbin|t)e?(?=\d)|(?<!\d)0+(?=\d)", "", letters)


@lru_cache(maxsize=1024)
def standard_blade(text: str) -> str:
    """`Blade 1`, `B1` and `01` as `1`, and `blade a` as `A`. A serial number stays."""
    if found := _BLADE.fullmatch(text := tidy(text)):
        return (found[1] or found[2]).upper()
    return _BLADE_WORD.sub("", text)
