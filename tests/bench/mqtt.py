"""`make bench`: the daemon behind mosquitto, with durability on, beside a bare subscriber and the disk's sync.

For the rate, each subscriber in turn takes the same burst, which a sender writes to the broker as fast as it is
taken. The broker has its default settings, except that its queue holds the whole burst.
"""

import argparse
import multiprocessing
import os
import platform
import socket
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import paho.mqtt.client as paho

from tests.servers.brokers import Client, Mosquitto
from tests.servers.daemon_process import DaemonProcess, wait_for

METERS = 1000
RULES = """
over = meter{power > 2900}
near = meter{(power > 2000, 5min)}
tripped = meter{power > 2900; power = 0}
load = breaker:meter.sum(power)
echo = relay.show(beat)
"""
TARGET_RATIO, TARGET_MS = 0.5, 20


def model_text(port):
    return "\n".join(
        [
            f'[mqtt]\nhost = "127.0.0.1"\nport = {port}',
            '[daemon]\nstartup = "0s"\nflap_limit = 1_000_000',
            '[contexts]\nwiring = ["breaker/meter"]',
            '[types.meter]\nattributes.power = "number"',
            'mqtt.power = { topic = "meters/{name}", path = "power" }',
            '[types.relay]\nattributes.beat = "number"\nactions.show = { args = ["beat"], repeat = true }',
            'mqtt.beat = "beats/{name}"\nmqtt.show = { topic = "shown", payload = "{beat}" }',
            "[nodes]",
            *(f"breaker.b{n} = {{}}" for n in range(METERS // 10)),
            *(f'meter.m{n} = {{ breaker = "b{n // 10}" }}' for n in range(METERS)),
            *(f"relay.r{n} = {{}}" for n in range(20)),
        ]
    )


def packet(number, topic, payload, qos):
    """A short PUBLISH, made by hand so that the sender takes next to none of the machine."""
    body = (
        len(topic).to_bytes(2) + topic.encode() + (number % 65_535 + 1).to_bytes(2) * qos + payload.encode()
    )
    return bytes([0x30 | qos << 1, len(body)]) + body


def reading(number, qos):
    return packet(number, f"meters/m{number % METERS}", f'{{"power":{number * 7919 % 3001}}}', qos)


class Sender:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        self.socket.recv(4)
        threading.Thread(target=self._discard_receipts, daemon=True).start()

    def _discard_receipts(self):
        while self.socket.recv(1 << 16):
            pass


def bare_subscriber(port, ready):
    """Paho as it comes, doing nothing with a reading. It answers a beat as the daemon's rule does."""
    client = paho.Client(paho.CallbackAPIVersion.VERSION2)

    def on_message(client, _, message):
        if message.topic[0] == "b":
            client.publish("shown", message.payload)

    client.on_message, client.on_subscribe = on_message, lambda *_: ready.set()
    client.connect("127.0.0.1", port)
    client.subscribe([("meters/+", 1), ("beats/+", 1)])
    client.loop_forever()


def rate(sender, world, beat, count, qos):
    burst = b"".join(reading(number, qos) for number in range(count)) + packet(
        count, "beats/r0", str(beat), qos
    )
    began_s = time.monotonic()
    sender.socket.sendall(burst)
    wait_for(lambda: world.last("shown") == str(beat), 300)
    return count / (world.messages[-1].timestamp - began_s)


def latencies_ms(sender, world, seconds):
    """Every tenth of 1,000 readings a second causes a command."""
    sent, began_s, first = {}, time.monotonic(), len(world.messages)
    for number in range(seconds * 1000):
        time.sleep(max(0, began_s + number / 1000 - time.monotonic()))
        if number % 10:
            sender.socket.sendall(reading(number, 1))
        else:
            sent[beat := str(1000 + number)] = time.monotonic()
            sender.socket.sendall(packet(number, f"beats/r{number // 10 % 20}", beat, 1))
    wait_for(lambda: len(world.messages) - first == len(sent))
    return [(each.timestamp - sent[each.payload.decode()]) * 1000 for each in world.messages[first:]]


def syncs_ms(folder):
    times = []
    with (folder / "probe").open("wb", buffering=0) as file:
        for _ in range(300):
            began_s = time.monotonic()
            file.write(bytes(4096))
            os.fsync(file.fileno())
            times.append((time.monotonic() - began_s) * 1000)
    return times


def percentile_99(values):
    return statistics.quantiles(values, n=100)[98]


def measure(folder, count, rounds, seconds):
    settings = ["max_queued_messages 0"]
    with Mosquitto(folder, settings=settings) as broker, Client(broker.port, "shown") as world:
        sender, beats, context = (
            Sender(broker.port),
            iter(range(1, 1000)),
            multiprocessing.get_context("spawn"),
        )

        def rates():
            return [
                statistics.median(rate(sender, world, next(beats), count, qos) for _ in range(rounds))
                for qos in (0, 1)
            ]

        ready = context.Event()
        subscriber = context.Process(target=bare_subscriber, args=(broker.port, ready), daemon=True)
        subscriber.start()
        assert ready.wait(60)
        bare = rates()
        subscriber.kill()
        subscriber.join()
        (folder / "site.toml").write_text(model_text(broker.port))
        (folder / "site.rules").write_text(RULES)
        with DaemonProcess(folder / "site.toml", folder / "state") as daemon:
            ours = rates()
            delays = latencies_ms(sender, world, seconds)
            taken = f"}} {2 * rounds * (count + 1) + seconds * 1000}\n"
            assert taken in daemon.http.get("/metrics").text, "readings were lost"
    return bare, ours, delays


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=100_000, help="in each burst")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=20, help="of steady readings")
    args = parser.parse_args()
    # Beside the repository and not in /tmp, which may be in memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(dir=".", prefix=".bench-") as name:
        folder = Path(name).resolve()
        syncs = syncs_ms(folder)
        bare, ours, delays = measure(folder, args.readings, args.rounds, args.seconds)
    print(
        f"MQTT through mosquitto, {METERS:,} meters; Python {platform.python_version()}, {platform.machine()}"
    )
    for qos in (0, 1):
        print(
            f"QoS {qos}: {ours[qos]:,.0f} readings/s, a bare subscriber {bare[qos]:,.0f}: "
            f"ratio {ours[qos] / bare[qos]:.2f} (target {TARGET_RATIO} or more)"
        )
    allowed_ms = TARGET_MS + 2 * statistics.median(syncs)
    print(
        f"a sync of the disk: median {statistics.median(syncs):.2f} ms, 99th percentile {percentile_99(syncs):.2f} ms"
    )
    print(
        f"reading to command at 1,000 readings/s: median {statistics.median(delays):.1f} ms, "
        f"99th percentile {percentile_99(delays):.1f} ms (target under {allowed_ms:.1f} ms)"
    )
    is_fast = all(ours[qos] >= TARGET_RATIO * bare[qos] for qos in (0, 1))
    return 0 if is_fast and percentile_99(delays) < allowed_ms else 1


if __name__ == "__main__":
    sys.exit(main())
