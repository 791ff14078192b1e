"""The usual attributes and actions of each kind of entity, by the names that a model may give them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from reactor.links.homeassistant.calls import Call
from reactor.links.homeassistant.readings import Reading
from reactor.site.values import KINDS, Kind

T = TypeVar("T")

PRESSED = ("event", "button", "input_button", "scene")
"""The state of these is the time of the last press."""


@dataclass(frozen=True)
class Domain:
    """`truth` reads the state as a bool.

    Where the state is all there is to an entity, it goes to a type's only attribute of one of the `sole` kinds.
    """

    readings: Mapping[str, Reading] = field(default_factory=dict)
    calls: Mapping[str, Call] = field(default_factory=dict)
    sole: tuple[Kind, ...] = ()
    truth: Reading = field(default_factory=lambda: Reading("bool"))
    inverted: tuple[str, ...] = ()

    def usual(self, name: str, kind: Kind) -> Reading | None:
        if name in self.readings and self.readings[name].kind == kind:
            return self.readings[name]
        return self.state(name, kind) if name in ("state", "value") else None

    def state(self, name: str, kind: Kind) -> Reading:
        if kind != "bool":
            return Reading(kind)
        return _when("off") if name in self.inverted else self.truth


def _named(table: Mapping[str, T]) -> dict[str, T]:
    return {name: each for names, each in table.items() for name in names.split()}


def _domain(
    readings: Mapping[str, Reading], calls: Mapping[str, Call], *sole: Kind, truth: Reading | None = None
) -> Domain:
    return Domain(_named(readings), _named(calls), sole, truth or Reading("bool"))


def _call(service: str, argument: str | None = None) -> Call:
    return Call(service) if argument is None else Call(service, (), {argument: "{value}"}, ("value",))


def _switching(domain: str) -> dict[str, Call]:
    return {
        "on turn_on": _call(f"{domain}.turn_on"),
        "off turn_off": _call(f"{domain}.turn_off"),
        "toggle": _call(f"{domain}.toggle"),
    }


def _number(attribute: str, **options: Any) -> Reading:
    return Reading("number", attribute=attribute, **options)


def _when(*states: str) -> Reading:
    return Reading("bool", true_when=states)


def _unless(*states: str) -> Reading:
    return Reading("bool", false_when=states)


def _opening(domain: str) -> Domain:
    return _domain(
        {"open": _unless("closed"), "closed": _when("closed"), "position": _number("current_position")},
        {
            "open": _call(f"{domain}.open_{domain}"),
            "close": _call(f"{domain}.close_{domain}"),
            "stop": _call(f"{domain}.stop_{domain}"),
            "toggle": _call(f"{domain}.toggle"),
            "position set_position": _call(f"{domain}.set_{domain}_position", "position"),
        },
        truth=_unless("closed"),
    )


def _setting(service: str, argument: str, kind: Kind, names: str = "") -> Domain:
    return _domain({}, {f"set_value {names}": _call(service, argument)}, kind)


def _relay(domain: str) -> Domain:
    calls = {
        "restore start enable": _call(f"{domain}.turn_on"),
        "cut stop disable": _call(f"{domain}.turn_off"),
    }
    return _domain({_ON: Reading("bool")}, _switching(domain) | calls)


_ON = "on is_on lit running live"
_TARGET, _SET_TARGET = "target setpoint", "target setpoint set_target set_temperature"
_TEMPERATURES = {"temp temperature": _number("current_temperature"), _TARGET: _number("temperature")}
_PRESENCE = _domain({"home present": _when("home"), "away": _unless("home")}, {}, "text", truth=_when("home"))
_SPEED = "speed level percentage"

DOMAINS: dict[str, Domain] = {
    "sensor": _domain({}, {}, *KINDS),
    # `on` means open or unlocked there.
    "binary_sensor": Domain(sole=("bool",), inverted=("closed", "locked")),
    "event": _domain({}, {}, "event"),
    "switch": _relay("switch"),
    "siren": _relay("siren"),
    "input_boolean": replace(_relay("input_boolean"), sole=("bool",)),
    "light": _domain(
        {_ON: Reading("bool"), "level brightness": _number("brightness", percent_of=255, zero_when_off=True)},
        _switching("light") | {"dim set_level set_brightness": _call("light.turn_on", "brightness_pct")},
    ),
    "fan": _domain(
        {_ON: Reading("bool"), _SPEED: _number("percentage", zero_when_off=True)},
        _switching("fan") | {"set_speed set_level set_percentage": _call("fan.set_percentage", "percentage")},
    ),
    "cover": _opening("cover"),
    "valve": _opening("valve"),
    "lock": _domain(
        {"locked": _when("locked"), "unlocked": _unless("locked")},
        {"lock": _call("lock.lock"), "unlock": _call("lock.unlock")},
        truth=_when("locked"),
    ),
    "climate": _domain(
        {
            **_TEMPERATURES,
            "on is_on": _unless("off"),
            "running": Reading("bool", attribute="hvac_action", false_when=("off", "idle")),
            "mode": Reading("text"),
            "humidity": _number("current_humidity"),
        },
        {
            **_switching("climate"),
            _SET_TARGET: _call("climate.set_temperature", "temperature"),
            "mode set_mode": _call("climate.set_hvac_mode", "hvac_mode"),
        },
        truth=_unless("off"),
    ),
    "water_heater": _domain(
        {**_TEMPERATURES, "on is_on": _unless("off"), "mode": Reading("text")},
        {
            "on turn_on": _call("water_heater.turn_on"),
            "off turn_off": _call("water_heater.turn_off"),
            _SET_TARGET: _call("water_heater.set_temperature", "temperature"),
        },
        truth=_unless("off"),
    ),
    "media_player": _domain(
        {
            "on is_on": _unless("off", "standby"),
            "playing": _when("playing"),
            "volume": _number("volume_level"),
        },
        {
            **_switching("media_player"),
            "play": _call("media_player.media_play"),
            "pause": _call("media_player.media_pause"),
            "set_volume": _call("media_player.volume_set", "volume_level"),
        },
        truth=_unless("off", "standby"),
    ),
    "person": _PRESENCE,
    "device_tracker": _PRESENCE,
    "number": _setting("number.set_value", "value", "number"),
    "input_number": _setting("input_number.set_value", "value", "number"),
    "text": _setting("text.set_value", "value", "text"),
    "input_text": _setting("input_text.set_value", "value", "text"),
    "select": _setting("select.select_option", "option", "text", "set_mode"),
    "input_select": _setting("input_select.select_option", "option", "text", "set_mode"),
    "input_datetime": _setting("input_datetime.set_datetime", "time", "clock"),
    "button": _domain({}, {"press": _call("button.press")}, "event"),
    "input_button": _domain({}, {"press": _call("input_button.press")}, "event"),
    "scene": _domain({}, {"activate": _call("scene.turn_on")}),
    "script": _domain({"running": Reading("bool")}, {"run": _call("script.turn_on")}),
    "notify": _domain({}, {"send notify alert": _call("notify.send_message", "message")}),
}


def domain_of(entity: str) -> Domain:
    return DOMAINS.get(entity.partition(".")[0]) or Domain()
