"""Boots Home Assistant in its own environment: `run_homeassistant.py FOLDER`, with FOLDER/setup.json.

`hass` itself always loads the frontend, analytics and more. This sets up only what is asked for.
"""

import asyncio
import json
import logging
import socket
import sys
from datetime import timedelta
from ipaddress import ip_address
from pathlib import Path
from types import MappingProxyType

from homeassistant import auth, bootstrap, config_entries, core, core_config, loader
from homeassistant.components.network import util
from homeassistant.setup import async_setup_component

BASE = ("homeassistant", "persistent_notification", "http", "auth", "websocket_api", "api", "config")


def stay_on_loopback(event, args):
    if event == "socket.bind" and args[1] == ("", 0) and args[0].type == socket.SOCK_STREAM:
        return  # The MQTT client leaves its own end open like this before it connects, which is checked.
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
        if host != "localhost" and not (host and ip_address(host).is_loopback):
            raise PermissionError(f"this Home Assistant stays on loopback, and {host!r} is not")


async def make_tokens(hass):
    tokens = {}
    for name, group in (("admin", "system-admin"), ("user", "system-users")):
        user = await hass.auth.async_create_user(name, group_ids=[group])
        refresh = await hass.auth.async_create_refresh_token(
            user,
            client_name="reactor",
            token_type=auth.models.TOKEN_TYPE_LONG_LIVED_ACCESS_TOKEN,
            access_token_expiration=timedelta(days=1),
        )
        tokens[name] = hass.auth.async_create_access_token(refresh)
    return tokens


async def add_mqtt(hass, port):
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="mqtt",
        data={"broker": "127.0.0.1", "port": port},
        options={},
        version=1,
        minor_version=2,
        source="user",
        unique_id=None,
        discovery_keys=MappingProxyType({}),
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)


async def boot(folder, setup):
    config = {**setup["config"], "http": {"server_host": ["127.0.0.1"], "server_port": setup["port"]}}
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {"time_zone": "UTC", "unit_system": "metric"})
    for domain in (*BASE, *setup["config"], *hass.config_entries.async_domains()):
        assert await async_setup_component(hass, domain, config), f"{domain} could not be set up"
    if setup["mqtt_port"] and not hass.config_entries.async_entries("mqtt"):
        await add_mqtt(hass, setup["mqtt_port"])
    return hass


async def main(folder):
    hass = await boot(folder, json.loads((folder / "setup.json").read_text()))
    if not (folder / "tokens.json").exists():
        (folder / "tokens.json").write_text(json.dumps(await make_tokens(hass)))
    return await hass.async_run()


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    # It would find its own address by asking the system for a route to the internet.
    util.async_get_source_ip = lambda target_ip: "127.0.0.1"
    sys.addaudithook(stay_on_loopback)
    sys.exit(asyncio.run(main(Path(sys.argv[1]))))
