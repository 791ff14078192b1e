"""A small site for the scenario tests, and a way to play a text on it."""

from textwrap import dedent

from reactor.replay.scenarios.display import failure_text
from reactor.replay.scenarios.runner import run_scenario

MODEL = """
timezone = "Europe/Berlin"
[contexts]
place = ["room/door", "room/lamp"]
[types.room.attributes]
temp = "number"
label = "text"
wake = "clock"
flag = "bool"
[types.door.attributes]
open = "bool"
[types.lamp]
attributes = { lit = "bool" }
actions = { on = {}, off = {}, show = { args = ["a", "b"] } }
[nodes.room]
hall = {}
"Küche #1, `x`" = {}
[nodes.door]
front = { room = "hall" }
back = { room = "hall" }
[nodes.lamp]
bulb = { room = "hall" }
"""


def write(folder, text, name="case.scenario"):
    """Writes a scenario whose first line names the model, so that `text` starts on line 2."""
    (folder / "site.toml").write_text(MODEL, encoding="utf-8")
    path = folder / name
    path.write_text("model site.toml\n" + dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def failure(folder, text):
    """What the scenario's failure says, without the folder; empty if it passes."""
    result = run_scenario(write(folder, text))
    said = failure_text(result).replace(f"{folder}/", "")
    assert result.passed == (not said)
    return said
