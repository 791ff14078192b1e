"""A small site for the tests of disks, with a count of readings and a hold that show what was kept."""

from tests.servers.daemon_process import DaemonProcess

MODEL = """
[types.meter.attributes]
power = "number"
note = "event"
readings = { type = "number", default = 0 }
[nodes.meter]
m1 = {}
"""
RULES = """
tally = meter{note != ''}.set(readings = readings + 1)
calm  = meter{recent(power = 0, 1d)}
"""


def counting_daemon(folder, state, **popen):
    (folder / "site.toml").write_text(MODEL)
    (folder / "site.rules").write_text(RULES)
    return DaemonProcess(folder / "site.toml", state, **popen)


def post(daemon, number):
    return daemon.post_readings([{"node": "m1", "values": {"power": number, "note": "x" * 200}}])


def assert_holds(daemon, count):
    """That the readings from 0 up to `count` were each taken once, and that the first one's timer runs."""
    values = daemon.attributes("m1")
    assert (values["power"], values["readings"]) == (count - 1, count), values
    assert daemon.rows("calm") == {"m1": True}, "the timer is lost"


def assert_gives_up(daemon, *words):
    assert daemon.wait() == 1, daemon.log()
    said = daemon.log()
    assert "Traceback" not in said
    assert all(word in said for word in words), said
