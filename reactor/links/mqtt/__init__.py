"""The MQTT link. `link.py` is the way in, and `docs/mqtt.md` the manual."""
