"""The operator's rules for suggesting a severity and an action."""

import os
import re
import tomllib
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Literal
from unicodedata import normalize

from pydantic import AfterValidator, BaseModel, Field, PrivateAttr, ValidationError

from bladeray.errors import UsageError
from bladeray.report.paths import RULES_FILE
from bladeray.sources.assignment.folders import standard_side
from bladeray.storage.location import read_file
from bladeray.storage.store import Store

URGENT_SEVERITY = 4
"""Below this, the advice is to wait."""

_LARGEST_FILE_BYTES = 200_000


@lru_cache(maxsize=1024)
def plain_label(label: str) -> str:
    """`Pin hole` and `pin_hole` are one class."""
    return re.sub(r"[\s_-]+", "_", normalize("NFC", label).strip().casefold())


Severity = Annotated[int, Field(ge=1, le=5, strict=True)]
ClassName = Annotated[str, AfterValidator(plain_label)]
Side = Annotated[str, AfterValidator(standard_side)]
Amount = Annotated[float | None, Field(ge=0, strict=True, allow_inf_nan=False)]
Action = Annotated[str, Field(min_length=1)]
Share = Annotated[Amount, Field(le=1)]


@dataclass(frozen=True, slots=True)
class Facts:
    label: str
    side: str | None = None
    length_cm: float | None = None
    radius_m: float | None = None
    rotor_diameter_m: float | None = None
    grown: bool | None = None


class Rule(BaseModel, frozen=True, extra="forbid"):
    severity: Severity
    labels: tuple[ClassName, ...] | None = None
    sides: tuple[Side, ...] | None = None
    min_length_cm: Amount = None
    min_radius_m: Amount = None
    max_radius_m: Amount = None
    min_span: Share = None
    max_span: Share = None
    measured: bool | None = None
    grown: bool | None = None

    def matches(self, facts: Facts) -> bool:
        if self.labels is not None and plain_label(facts.label) not in self.labels:
            return False
        span = None
        if facts.radius_m is not None and facts.rotor_diameter_m:
            span = min(2 * facts.radius_m / facts.rotor_diameter_m, 1)
        return (
            (self.sides is None or facts.side in self.sides)
            and self.measured in (None, facts.length_cm is not None)
            and self.grown in (None, facts.grown)
            and _within(facts.length_cm, self.min_length_cm, None)
            and _within(facts.radius_m, self.min_radius_m, self.max_radius_m)
            and _within(span, self.min_span, self.max_span)
        )

    @property
    def conditions(self) -> str:
        wordings = [
            (self.sides and " or ".join(self.sides), "on {}"),
            (self.min_length_cm, "{:g} cm or longer"),
            (self.min_radius_m, "{:g} m or more from the hub"),
            (self.max_radius_m, "within {:g} m of the hub"),
            (self.min_span, "beyond {:.0%} of the span"),
            (self.max_span, "in the inner {:.0%} of the span"),
            (self.measured, "size known" if self.measured else "size unknown"),
            (self.grown, "grown" if self.grown else "not grown"),
        ]
        return ", ".join(words.format(value) for value, words in wordings if value is not None)


@dataclass(frozen=True, slots=True)
class Grade:
    severity: int
    severity_reason: str
    action: str
    ranked: bool


class Rules(BaseModel, frozen=True, extra="forbid"):
    """What a file leaves out, other than `rules`, is as in the default file."""

    format_version: Literal[1]
    rules: tuple[Rule, ...]
    otherwise: Severity
    not_ranked: tuple[ClassName, ...]
    blades: int = Field(ge=1, le=12)
    sides: tuple[Side, ...]
    actions: dict[Literal["1", "2", "3", "4", "5"], Action] = Field(min_length=5)
    _text: str = PrivateAttr("")

    @property
    def text(self) -> str:
        """The file as it was written."""
        return self._text

    def grade(self, facts: Facts, reviewed_severity: int | None = None) -> Grade:
        matching = [rule for rule in self.rules if rule.matches(facts)]
        if rule := max(matching, key=lambda each: each.severity, default=None):
            severity, reason = rule.severity, rule.conditions or "by class"
        else:
            severity, reason = self.otherwise, "no rule matches"
        ranked = plain_label(facts.label) not in self.not_ranked
        if reviewed_severity:
            ranked |= reviewed_severity > severity
            severity, reason = reviewed_severity, "set in review"
        return Grade(severity, reason, self.action(severity), ranked)

    def action(self, severity: int) -> str:
        return self.actions[str(severity)]  # type: ignore[index]


def rules_for(dest: Store, file: str | os.PathLike[str] | None = None) -> Rules:
    """The given file, else the one that an earlier run left in DEST, else the default."""
    if file is not None:
        return parse_rules(read_file(file), str(file))
    try:
        return parse_rules(dest.read(RULES_FILE), f"{dest.location}/{RULES_FILE}")
    except (FileNotFoundError, NotADirectoryError):
        return default_rules()


@cache
def default_rules() -> Rules:
    return parse_rules(_default_file(), "the default rules")


def parse_rules(content: bytes, origin: str) -> Rules:
    if len(content) > _LARGEST_FILE_BYTES:
        raise UsageError(f"{origin} is too large for a rule file: over {_LARGEST_FILE_BYTES} bytes")
    defaults = tomllib.loads(_default_file().decode())
    del defaults["rules"]
    try:
        text = content.decode("utf-8-sig")
        rules = Rules.model_validate(defaults | tomllib.loads(text))
    except UnicodeDecodeError:
        raise UsageError(f"{origin} is not UTF-8 text: save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{origin} is not valid TOML: {error}") from None
    except ValidationError as error:
        first = error.errors()[-1]
        place = ", ".join(f"entry {at + 1}" if isinstance(at, int) else at for at in first["loc"])
        cause = _CAUSES.get(first["type"], first["msg"])
        raise UsageError(f"{origin}: {place}: {cause}") from None
    rules._text = text
    return rules


_CAUSES = {
    "extra_forbidden": "there is no such setting",
    "tuple_type": "it should be a list, in square brackets",
    "string_too_short": "say what to do at this severity",
    "too_short": "give an action for each severity from 1 to 5",
}


def _default_file() -> bytes:
    return Path(__file__).with_name("default_rules.toml").read_bytes()


def _within(value: float | None, lowest: float | None, highest: float | None) -> bool:
    if value is None:
        return lowest is None and highest is None
    return (lowest is None or value >= lowest) and (highest is None or value <= highest)
