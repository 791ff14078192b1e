"""The makes of device that one line binds."""

from reactor.links.mqtt.presets.esphome import EspHome
from reactor.links.mqtt.presets.shelly import Shelly
from reactor.links.mqtt.presets.tasmota import Tasmota
from reactor.links.mqtt.presets.usual import Preset
from reactor.links.mqtt.presets.zigbee2mqtt import Zigbee2Mqtt

PRESETS: dict[str, type[Preset]] = {
    "zigbee2mqtt": Zigbee2Mqtt,
    "tasmota": Tasmota,
    "shelly": Shelly,
    "esphome": EspHome,
}
