"""A small site, and a way to drive the engine over it as a timeline."""

from reactor.base.errors import Source
from reactor.engine.engine import Engine
from reactor.language.rules import split_rules
from reactor.site.model import parse_model
from reactor.site.values import parse_duration

MODEL = """
[contexts]
place = ["room/light", "room/heater", "room/door", "room/button", "room/meter"]
wiring = ["breaker/meter"]

[types.room.attributes]
temp = "number"
lux = "number"
motion = "bool"
note = "text"
wake = "clock"
n = { type = "number", default = 0 }
m = { type = "number", default = 0 }

[types.light]
actions = { on = {}, off = {}, dim = { args = ["level"] } }

[types.heater]
actions = { on = {}, off = {} }

[types.door.attributes]
open = "bool"

[types.button.attributes]
press = "event"

[types.meter.attributes]
power = "number"

[types.phone]
actions = { send = { args = ["text"] } }

[nodes.room]
hall = {}
study = {}

[nodes.breaker]
b1 = {}

[nodes.light]
lamp = { room = "hall" }
desk = { room = "study" }

[nodes.heater]
radiator = { room = "hall" }

[nodes.door]
front = { room = "hall" }
back = { room = "hall" }

[nodes.button]
bell = { room = "hall" }

[nodes.meter]
m1 = { room = "hall", breaker = "b1" }
m2 = { room = "study", breaker = "b1" }

[nodes.phone]
mobile = {}
"""


def model_of(text=MODEL):
    return parse_model(Source("house.toml", text))


def rules_of(text):
    return split_rules(Source("house.rules", text))


def shown(outputs):
    return [str(output) for output in outputs]


class House:
    """Each method returns the outputs as a scenario writes them."""

    def __init__(self, rules="", model=MODEL):
        self.model = model_of(model)
        self.engine = Engine(self.model)
        self.loaded = self.load(rules)

    def load(self, rules):
        return shown(self.engine.load(self.engine.now_ms, rules_of(rules)))

    def at(self, offset):
        return shown(self.engine.advance(parse_duration(offset)))

    def write(self, node, **values):
        return shown(self.engine.write(self.engine.now_ms, node, values))

    def apply(self, *changes):
        return shown(self.engine.apply(self.engine.now_ms, changes))

    def restart(self):
        self.engine = Engine.restore(self.model, self.engine.snapshot())
