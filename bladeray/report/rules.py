"""The operator's rules for suggesting a severity and an action."""

import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Literal
from unicodedata import normalize

from pydantic import AfterValidator, BaseModel, Field, PrivateAttr, ValidationError, field_validator

from bladeray.errors import UsageError
from bladeray.report.paths import RULES_FILE
from bladeray.sources.assignment.folders import standard_side
from bladeray.storage.location import read_file, read_limited
from bladeray.storage.store import Store

URGENT_SEVERITY = 4
"""Below this, the advice is to wait."""

LARGEST_FILE_MB = 0.2

# tomllib's time and memory grow with the square of the number of dots in a key.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:\\.|[^"\\\n])*+"|'[^'\n]*+')[ \t]*+){20}""")
_SIDES_IN_WORDS = ("leading edge", "trailing edge", "pressure side", "suction side")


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
        """The label must be as `Rules.class_of` gives it."""
        if self.labels is not None and facts.label not in self.labels:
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
    photos_per_side: int | None = Field(None, ge=1, strict=True)
    max_mm_per_px: float = Field(gt=0, strict=True, allow_inf_nan=False)
    synonyms: dict[ClassName, tuple[ClassName, ...]]
    actions: dict[Literal["1", "2", "3", "4", "5"], Action] = Field(min_length=5)
    _text: str = PrivateAttr("")

    @field_validator("synonyms")
    @classmethod
    def _one_meaning_each(cls, synonyms: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        meanings: dict[str, str] = {}
        for name, others in synonyms.items():
            for other in others:
                if (first := meanings.setdefault(_stem(other), name)) != name:
                    raise ValueError(f"“{other}” is listed under both {first} and {name}")
        return synonyms

    @property
    def text(self) -> str:
        """The file as it was written."""
        return self._text

    @cached_property
    def classes(self) -> frozenset[str]:
        """Those that a rule or `not_ranked` names."""
        return frozenset(self.not_ranked).union(*(rule.labels or () for rule in self.rules))

    @cached_property
    def _class_by_stem(self) -> dict[str, str]:
        meanings = {_stem(other): name for name, each in self.synonyms.items() for other in each}
        return meanings | {_stem(name): name for name in sorted(self.classes)}

    def class_of(self, label: str) -> str:
        """The class that a label is graded as: `Cracks` as `crack`. Else its plain spelling."""
        plain = plain_label(label)
        return plain if plain in self.classes else self._class_by_stem.get(_stem(plain), plain)

    def warnings(self, labels: Iterable[str]) -> list[str]:
        """On names that match nothing. `labels` are the model's classes and the reviewers'."""
        classes = default_rules().classes | {*map(self.class_of, labels)}
        sides = {*map(standard_side, _SIDES_IN_WORDS)}
        ruled_sides = {side for rule in self.rules for side in rule.sides or ()}
        misspelt_sides = {side for side in self.sides if _suggestion(side, _SIDES_IN_WORDS)}
        return [
            *(
                f"The rules name the class “{name}”, which neither the model nor a reviewer uses."
                + _suggestion(name, classes)
                for name in sorted(self.classes - classes)
            ),
            *(
                f"The rules give synonyms for “{name}”, which no rule names."
                + _suggestion(name, self.classes)
                for name in sorted(self.synonyms.keys() - self.classes - classes)
            ),
            *(
                f"The rules name the side “{side}”, which is not one of a blade's sides."
                + (
                    _suggestion(side, _SIDES_IN_WORDS)
                    or " If your photos use it, add it to `sides`"
                )
                for side in sorted((ruled_sides - set(self.sides) | misspelt_sides) - sides)
            ),
        ]

    def grade(self, facts: Facts, reviewed_severity: int | None = None) -> Grade:
        facts = replace(facts, label=self.class_of(facts.label))
        matching = [rule for rule in self.rules if rule.matches(facts)]
        if rule := max(matching, key=lambda each: each.severity, default=None):
            severity, reason = rule.severity, rule.conditions or "by class"
        else:
            severity, reason = self.otherwise, "no rule matches"
        ranked = facts.label not in self.not_ranked
        if reviewed_severity:
            ranked |= reviewed_severity > severity
            severity, reason = reviewed_severity, "set in review"
        return Grade(severity, reason, self.action(severity), ranked)

    def action(self, severity: int) -> str:
        return self.actions[str(severity)]  # type: ignore[index]


def rules_for(dest: Store, file: str | os.PathLike[str] | None = None) -> Rules:
    """The given file, else the one that an earlier run left in DEST, else the default."""
    if file is not None:
        return parse_rules(read_file(file, LARGEST_FILE_MB), str(file))
    try:
        content = read_limited(dest, RULES_FILE, LARGEST_FILE_MB)
    except (FileNotFoundError, NotADirectoryError):
        return default_rules()
    return parse_rules(content, f"{dest.location}/{RULES_FILE}")


@cache
def default_rules() -> Rules:
    return parse_rules(_default_file(), "the default rules")


def parse_rules(content: bytes, origin: str) -> Rules:
    defaults = tomllib.loads(_default_file().decode())
    del defaults["rules"]
    try:
        text = content.decode("utf-8-sig")
        if _DEEP_KEY.search(text):
            raise RecursionError
        rules = Rules.model_validate(defaults | tomllib.loads(text))
    except UnicodeDecodeError:
        raise UsageError(f"{origin} is not UTF-8 text: save it as UTF-8") from None
    except RecursionError:
        raise UsageError(f"{origin} is nested more than 20 levels deep") from None
    except ValidationError as error:
        first = error.errors()[-1]
        place = ", ".join(f"entry {at + 1}" if isinstance(at, int) else at for at in first["loc"])
        cause = _CAUSES.get(first["type"], first["msg"].removeprefix("Value error, "))
        raise UsageError(f"{origin}: {place}: {cause}") from None
    except ValueError as error:
        raise UsageError(f"{origin} is not valid TOML: {error}") from None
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


def _stem(plain: str) -> str:
    """The same for `pin_hole`, `pinhole` and `pin_holes`."""
    return plain.replace("_", "").removesuffix("s")


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name.lower(), sorted(known), n=1, cutoff=0.75)
    return f" Did you mean “{close[0]}”?" if close else ""


def _within(value: float | None, lowest: float | None, highest: float | None) -> bool:
    if value is None:
        return lowest is None and highest is None
    return (lowest is None or value >= lowest) and (highest is None or value <= highest)
