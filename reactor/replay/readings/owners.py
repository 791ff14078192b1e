"""Signs that a row is about another node than the one that its header or its file's name leaves implied.

`time,power` is the washer's where only the washer has power, but not in `dryer_power.csv`, nor beside a
column that says `dryer`. The dryer is in no model, so all that tells its name from a remark is its place.
"""

import re
from collections.abc import Collection

from reactor.base.errors import InputError, brief
from reactor.replay.readings import headers
from reactor.replay.readings.cells import EMPTY, Reader, is_measurement
from reactor.replay.readings.conventions import Memo
from reactor.replay.readings.findings import UnknownName
from reactor.replay.readings.names import Names, Series, fold
from reactor.replay.readings.times import format_of

_REMARK = re.compile(
    r"(?:remark|note|comment|description|message|info|unit|uom|unitofmeasurement|status|quality|flag"
    r"|(?:week)?day|month|(?:time)?zone|tz|bemerkung(?:en)?|kommentar|notiz|einheit|commentaire|unité)s?"
)
_IDENTITY = re.compile(r"(?:meter|plug|socket|channel|device|sensor|serial|address|name)(?:id|no|nr|number)?")
_ORDINARY = re.compile(
    r"(?<![^_])(?:[0-9]{4}(?:_?[0-9]{2})*|my|the|all|raw|clean|new|test|sample|example|data|log|export|history"
    r"|readings?|sensor|bare|wide|hourly|daily|weekly|monthly|today|yesterday|[a-z]+day)(?![^_])"
)


def check_file_name(stem: str, series: Series, names: Names) -> None:
    """For a series found by its attribute alone. Raises `UnknownName` if the file is named for another."""
    named = names.series(stem)
    if node := names.node(stem):
        is_other = not names.is_within(series.node, node)
    elif named:
        is_other = named.node != series.node
    else:
        key = re.escape(fold(series.key)).replace("_", "_?")
        found = re.match(rf"(.+?)_{key}(?![^_])", fold(stem.replace(".", "_")))
        own = (series.node, names.type_of(series.node).name)
        is_other = found is not None and _telling(found[1]) not in ("", *map(_telling, own))
    if is_other:
        raise UnknownName(
            f"the file's name {brief(stem)} speaks of another node than `{series.node}`, the one that has "
            f"`{series.key}`; say whose it is, as in --map '{series.key}={series}'"
        )


def _telling(name: str) -> str:
    return "" if name.isdigit() else fold(_ORDINARY.sub("", fold(name.replace(".", "_")))).strip("_")


def column_check(header: str, nodes: Collection[str], names: Names) -> Reader | None:
    """For a column that is passed over in rows that go to `nodes`. It refuses what may name another."""
    word = headers.word(header)
    if _REMARK.fullmatch(word) or headers.is_time(header):
        return None
    is_identity = _IDENTITY.fullmatch(word)

    def check(cell: str) -> object:
        if not cell.strip() or {names.entity_node(names.alias(cell))} == set(nodes):
            return EMPTY
        if not is_identity and (is_measurement(cell) or format_of(cell) or format_of(f"2000-01-01 {cell}")):
            return EMPTY
        raise InputError(
            f"the column {brief(header)} says {brief(cell)}, so this row may not be about `{min(nodes)}`; "
            f"give --map '{header}=node' if it names nodes, or --map '{header}=-' if it does not"
        )

    return Memo(check)
