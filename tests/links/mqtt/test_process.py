"""A real `reactor run` process and Debian's mosquitto."""

import subprocess

import pytest

from tests.links.mqtt.support import COUNT_PRESSES, model_text
from tests.servers.brokers import Client, Mosquitto
from tests.servers.daemon_process import DaemonProcess, wait_for

pytestmark = pytest.mark.full

NODES = """
[nodes]
sensor.hall = { zigbee2mqtt = "Hall sensor" }
button.bell = { zigbee2mqtt = "btn" }
plug.lamp = { zigbee2mqtt = "Hall lamp" }
"""
SENSOR, LAMP = "zigbee2mqtt/Hall sensor", "zigbee2mqtt/Hall lamp/set"
ON, OFF = '{"state":"ON"}', '{"state":"OFF"}'
PASSWORD = "correct-horse-7"


def daemon_for(folder, broker, mqtt="", **options):
    (folder / "site.toml").write_text(model_text(NODES, mqtt, broker.port))
    (folder / "site.rules").write_text(COUNT_PRESSES + "lights = sensor{motion}:lamp.on() else off()\n")
    return DaemonProcess(folder / "site.toml", folder / "state", **options)


def certificate(folder, name):
    subprocess.run(
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} "
        f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem".split(),
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return folder / f"{name}.pem"


def test_sensor_to_device_across_restarts_of_the_broker_and_the_daemon(tmp_path):
    with (
        Mosquitto(tmp_path) as broker,
        Client(broker.port, "#") as world,
        daemon_for(tmp_path, broker) as daemon,
    ):
        world.publish(SENSOR, {"occupancy": True})
        wait_for(lambda: world.last(LAMP) == ON and '"sent: ' in daemon.log())
        broker.restart()
        wait_for(lambda: daemon.log().count("connected to") == 2)
        world.publish(SENSOR, {"occupancy": False})
        wait_for(lambda: world.last(LAMP) == OFF and world.last("reactor/site/status") == "online")
        daemon.write("hall", label="all before this is on disk")
        daemon.kill()
        wait_for(lambda: world.last("reactor/site/status") == "offline")
        world.publish("zigbee2mqtt/btn", {"action": "single", "battery": 70})
        world.publish(SENSOR, {"occupancy": True})
        daemon.start()
        wait_for(lambda: world.last(LAMP) == ON)
        assert daemon.attributes("bell")["battery"] == 70
        assert daemon.attributes("bell")["presses"] == 0
        assert daemon.stop() == 0


def test_password_and_certificates_both_ways(tmp_path):
    trusted, own, other = (certificate(tmp_path, name) for name in ("broker", "own", "other"))
    lines = [
        f"certfile {trusted}",
        f"keyfile {tmp_path}/broker.key",
        f"cafile {own}",
        "require_certificate true",
    ]
    login = (
        'username = "reactor"\npassword_env = "MQTT_PASSWORD"\ncert_file = "own.pem"\nkey_file = "own.key"\n'
    )
    with Mosquitto(tmp_path, users={"reactor": PASSWORD}, settings=lines) as broker:
        for ca_file, password, said in (
            (other, PASSWORD, "certificate is not trusted"),
            (trusted, "wrong-password", "the broker refused us: not authorized"),
            (trusted, PASSWORD, "connected to"),
        ):
            daemon = daemon_for(
                tmp_path, broker, f'{login}ca_file = "{ca_file.name}"', env={"MQTT_PASSWORD": password}
            )
            try:
                daemon.spawn().wait_for_log(said)
                assert daemon.stop() == 0
                assert password not in daemon.log()
            finally:
                daemon.close()
    assert not any(PASSWORD.encode() in path.read_bytes() for path in (tmp_path / "state").iterdir())


def test_tls_and_a_broker_that_forbids_our_own_topics(tmp_path):
    trusted = certificate(tmp_path, "broker")
    (tmp_path / "acl").write_text("user reactor\ntopic zigbee2mqtt/#\n")
    (tmp_path / "password").write_text(PASSWORD + "\n")
    lines = [f"certfile {trusted}", f"keyfile {tmp_path}/broker.key", f"acl_file {tmp_path}/acl"]
    login = 'username = "reactor"\npassword_file = "password"\nca_file = "broker.pem"'
    with (
        Mosquitto(tmp_path, users={"reactor": PASSWORD}, settings=lines) as broker,
        Client(broker.port, "zigbee2mqtt/#", login=("reactor", PASSWORD), ca_file=trusted) as world,
        daemon_for(tmp_path, broker, login) as daemon,
    ):
        assert daemon.stop() == 0
        for _ in range(100):
            world.publish("zigbee2mqtt/btn", {"action": "single"})
        daemon.start().wait_for_log("connected to")
        world.publish("zigbee2mqtt/btn", {"action": "single"})
        world.publish(SENSOR, {"occupancy": True})
        wait_for(lambda: world.last(LAMP) == ON)
        assert daemon.attributes("bell")["presses"] == 1
