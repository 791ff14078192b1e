"""The usual names of the columns that say when, of what and how much."""

import re
from datetime import timedelta, timezone, tzinfo
from typing import Literal

from reactor.replay.readings.dates import parse_offset_ms
from reactor.replay.readings.names import Names, squeeze, without_unit

Role = Literal["time", "node", "attribute", "value"]

_TIME = re.compile(
    r"(?:unix|epoch|utc|local|iso|event|reading|sample|measurement|log|record|start)*"
    r"(?:time|date|timestamp|datetime|dateandtime|stamp|ts|t|dt|epoch|unix|utc|when"
    r"|lastchanged|lastupdated|lastseen|(?:created|recorded|measured|received|observed|updated)(?:at)?"
    r"|zeit|datum|uhrzeit|zeitstempel|zeitpunkt|heure|horodatage|horodate|fecha|hora|tijd)+"
    r"(?:(?:utc|gmt)[0-9]{0,4}|local|iso|iso8601|s|sec|seconds|ms|millis|us|ns)*"
)
_LONGEST_TIME_NAME = 32
_ZONE = re.compile(r"(?:utc|gmt)(?: ?[-+] ?[0-9]{1,2}(?::?[0-9]{2})?)?")
_CERTAIN: dict[str, Role] = {"node": "node", "entityid": "node", "attribute": "attribute"}
_LIKELY: dict[str, Role] = {
    **dict.fromkeys(("nodeid", "nodename", "device", "deviceid", "sensor", "sensorid", "entity"), "node"),
    **dict.fromkeys(("attr", "field", "metric", "property", "quantity", "key", "variable"), "attribute"),
    **dict.fromkeys(("value", "state", "reading", "val"), "value"),
}
_ROW_NUMBERS = frozenset({"", "index", "idx", "id", "row", "no", "nr", "n", "unnamed0", "rownumber", "line"})


def word(header: str) -> str:
    return re.sub(r"[\W_]", "", squeeze(without_unit(header.strip())))


def is_time(header: str) -> bool:
    name = word(header)
    return len(name) <= _LONGEST_TIME_NAME and _TIME.fullmatch(name) is not None


def stated_zone(header: str) -> tzinfo | None:
    """From `Time (UTC)`, `utc_timestamp` or `Date Time, GMT+01:00`."""
    found = _ZONE.search(header.lower().replace("\u2212", "-"))
    offset_ms = parse_offset_ms(found[0].replace(" ", "")) if found else None
    return None if offset_ms is None else timezone(timedelta(milliseconds=offset_ms))


def stated_unit(header: str) -> str | None:
    """From `time_ms` or `Time (ms)`."""
    found = re.search(r"[_ (\[](ms|us|ns)[)\]]?$", header.strip().lower())
    return found[1] if found else None


def is_row_number(header: str) -> bool:
    return word(header) in _ROW_NUMBERS


def role_of(header: str, names: Names) -> Role | None:
    """A word that is also an attribute of the model loses its usual meaning, but for `value` and `state`."""
    name = word(header)
    if name in _CERTAIN:
        return _CERTAIN[name]
    if name in _LIKELY and (_LIKELY[name] == "value" or not names.is_attribute(name)):
        return _LIKELY[name]
    return "time" if is_time(header) else None
