"""How the state of an entity, which is always text, or one of its attributes becomes a value."""

import re
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct

from reactor.base.errors import InputError, brief
from reactor.site.values import DESCRIBED, Kind, Value, coerce, format_value

UNKNOWN, UNAVAILABLE = "unknown", "unavailable"

_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?|nan|inf|infinity)", re.IGNORECASE)
_TRUTH = {"on": True, "off": False, "true": True, "false": False, "1": True, "0": False}

_PREFIXES = {"m": Decimal("0.001"), "": Decimal(1), "k": Decimal(1000), "M": Decimal(1_000_000)}
UNITS: dict[str, tuple[str, Decimal, Decimal]] = {
    **{
        prefix + base: (base, size, Decimal(0))
        for base in ("W", "Wh", "A", "V")
        for prefix, size in _PREFIXES.items()
    },
    # Counted in Fahrenheit degrees, of which the others are exact multiples.
    "°C": ("°", Decimal("1.8"), Decimal(32)),
    "°F": ("°", Decimal(1), Decimal(0)),
    "K": ("°", Decimal("1.8"), Decimal("-459.67")),
}
"""What each unit measures, and the factor and offset that lead to a common one."""


class Entity(Struct, frozen=True, gc=False):
    state: str
    attributes: dict[str, Any]

    @property
    def is_away(self) -> bool:
        """`restored` marks a placeholder for an entity whose integration has not loaded."""
        return self.state == UNAVAILABLE or self.attributes.get("restored") is True

    @property
    def unit(self) -> str:
        return str(self.attributes.get("unit_of_measurement") or "")


@dataclass(frozen=True)
class Reading:
    """Reads the state, or else the `attribute`, of `entity`."""

    kind: Kind
    entity: str = ""
    attribute: str | None = None
    true_when: tuple[str, ...] = ()
    false_when: tuple[str, ...] = ()
    scale: Decimal | None = None
    unit: str | None = None
    percent_of: int | None = None
    zero_when_off: bool = False
    """Home Assistant drops the likes of brightness while a device is off."""

    def value(self, entity: Entity, timezone: ZoneInfo) -> Value:
        """Raises `InputError`."""
        if self.zero_when_off and entity.state == "off":
            return 0.0
        raw = entity.state if self.attribute is None else entity.attributes.get(self.attribute)
        if raw is None or raw in (UNKNOWN, UNAVAILABLE) or (raw == "" and self.kind != "text"):
            return None
        if isinstance(raw, dict | list):
            raise self._unfit(raw)
        text = format_value(raw) if isinstance(raw, bool | float) else str(raw)
        match self.kind:
            case "number":
                return self._number(text.strip(), entity)
            case "bool":
                return self._truth(text)
            case "clock":
                return self._clock(text, timezone)
        return text

    def _number(self, text: str, entity: Entity) -> Value:
        if not _NUMBER.fullmatch(text):
            raise self._unfit(text)
        if not (number := Decimal(text)).is_finite():
            return None
        if self.unit is not None:
            number = _converted(number, entity.unit, self.unit)
        if self.percent_of is not None:  # The dimmest light is not shown as 0, which means off.
            number = Decimal(max(round(number * 100 / self.percent_of), int(number > 0)))
        return coerce("number", number if self.scale is None else number * self.scale)

    def _truth(self, text: str) -> bool:
        if self.true_when:
            return text in self.true_when
        if self.false_when:
            return text not in self.false_when
        if text.lower() not in _TRUTH:
            raise self._unfit(text, "; say which states count with `true_when`")
        return _TRUTH[text.lower()]

    def _clock(self, text: str, timezone: ZoneInfo) -> time:
        try:
            if text[2:3] == ":":
                return time.fromisoformat(text).replace(microsecond=0)
            if ":" not in text:  # A date alone would pass for midnight.
                raise self._unfit(text)
            moment = datetime.fromisoformat(text)
            return (moment.astimezone(timezone) if moment.tzinfo else moment).time().replace(microsecond=0)
        except (ValueError, OverflowError):
            raise self._unfit(text) from None

    def _unfit(self, raw: object, hint: str = "") -> InputError:
        return InputError(f"expected {DESCRIBED[self.kind]}, not {brief(raw)}{hint}")


def _converted(number: Decimal, found: str, wanted: str) -> Decimal:
    if found == wanted:
        return number
    if found not in UNITS or wanted not in UNITS or UNITS[found][0] != UNITS[wanted][0]:
        raise InputError(
            f"expected a value in {wanted}, but the unit is {brief(found) if found else 'missing'}"
        )
    (_, size, offset), (_, wanted_size, wanted_offset) = UNITS[found], UNITS[wanted]
    return (number * size + offset - wanted_offset) / wanted_size
