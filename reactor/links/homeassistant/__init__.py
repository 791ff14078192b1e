"""Home Assistant, over its WebSocket API: entities as attributes, services as actions."""
