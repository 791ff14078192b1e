import pytest

from reactor.replay.scenarios.runner import run_scenario
from reactor.replay.scenarios.update import update_scenario
from tests.replay.scenarios.support import failure, write

CODE = """
import asyncio
from pathlib import Path
from reactor import Node, action, effect

@effect
def send(*args, **named):
    Path(__file__).with_name("sent").touch()

class Lamp(Node):
    @action
    async def on(self):
        Path(__file__).with_name("ran").touch()
        await self.publish("lamp", "ON")
        await asyncio.sleep(10)
        await self.update(lit=True)

    @action
    async def off(self):
        raise ValueError("no\\nrelay")

    @action
    async def blink(self, times: int):
        await self.publish("lamp", {"times": times, "a": [True]})
        send(times, b"raw", {3, 1}, object(), "two\\nlines", float("nan"), fast=True)

class Room(Node):
    @effect(result=20)
    async def read(self): ...

    @action
    async def measure(self):
        await self.update(temp=await self.read())
"""
ON = "actuators\nrule on = door{open}/lamp.on()\n"


@pytest.fixture(autouse=True)
def folder(tmp_path):
    (tmp_path / "actuators").mkdir()
    (tmp_path / "actuators/lamp.py").write_text(CODE)
    return tmp_path / "actuators"


def test_without_the_header_no_action_runs_but_signatures_are_checked(tmp_path, folder):
    assert (
        failure(tmp_path, "rule a = lamp.on()\nrule b = lamp.blink(2)\n> a bulb.on()\n> b bulb.blink(2)")
        == ""
    )
    assert not (folder / "ran").exists()
    assert "times" in failure(tmp_path, "rule b = lamp.blink('twice')")


def test_effects_are_expected_and_updates_reach_the_rules_at_their_time(tmp_path, folder):
    text = ON + "rule lit = lamp{lit}\n0s front open=true\n> on bulb.on()\n%s\n10s\n> lit + bulb"
    assert failure(tmp_path, text % ">> bulb.publish('lamp', 'ON')") == ""
    assert (folder / "ran").exists()
    assert "not listed >> bulb.publish('lamp', 'ON')" in failure(tmp_path, text % "")
    assert "but got" in failure(tmp_path, text % ">> bulb.publish('lamp', 'OFF')")


def test_any_argument_can_be_written_in_and_nothing_is_sent(tmp_path, folder):
    path = write(tmp_path, "rule b = lamp.blink(2)\nactuators\n")
    assert update_scenario(run_scenario(path)).passed
    assert [line.strip() for line in path.read_text().splitlines()[3:]] == [
        "> b bulb.blink(2)",
        """>> bulb.publish('lamp', '{"a": [true], "times": 2}')""",
        """>> bulb.send(2, 'raw', '{1, 3}', '<object>', "two\\nlines", 'nan', fast=true)""",
    ]
    assert not (folder / "sent").exists()


def test_an_action_that_raises_fails_the_scenario_unless_it_is_listed(tmp_path):
    text = "actuators\nrule a = lamp.off()\n> a bulb.off()\n"
    said = failure(tmp_path, text)
    assert "not listed >> bulb.off ! raised ValueError: no relay" in said
    assert "lamp.py:20" in said
    assert failure(tmp_path, text + ">> bulb.off ! no relay") == ""
    assert "but got" in failure(tmp_path, text + ">> bulb.off ! no fuse")


def test_an_action_fails_hangs_and_is_mended(tmp_path):
    text = """
        0s  fail bulb.on 'unplugged', front open=true
            > on bulb.on()
            >> bulb.on ! unplugged
        1s  front open=false
        2s  front open=true, hang bulb.on
            > on bulb.on()
        3s  front open=false, mend bulb.on
        # The next call waits its turn behind the one that hangs.
        4s  front open=true
            > on bulb.on()
        32s
            >> bulb.on ! time limit
            >> bulb.publish('lamp', 'ON')
        """
    assert failure(tmp_path, ON + text) == ""


def test_the_header_arranges_what_loading_meets(tmp_path):
    text = """
        actuators
        fail bulb.publish
        stub read() = 17.5
        rule on = lamp.on()
        rule ask = hall{!known(temp)}.measure()
        rule t = hall.temp
            > on bulb.on()
            >> bulb.on ! made to fail
            > ask hall.measure()
            >> hall.read()
            > t hall = 17.5
        1s  stub hall.read() = -3, hall temp=null
            > t hall = null
            > ask hall.measure()
            >> hall.read()
            > t hall = -3
        """
    assert failure(tmp_path, text) == ""


def test_a_restart_lets_an_action_finish_and_down_does_not(tmp_path):
    text = ON + "rule lit = lamp{lit}\n0s front open=true\n> on bulb.on()\n>> bulb.publish('lamp', 'ON')\n"
    assert failure(tmp_path, text + "5s restart\n10s\n> lit + bulb") == ""
    assert failure(tmp_path, text + "5s down\n>> bulb.on ! went down\n1min down\n2min restart\n1h") == ""


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("0s fail bulb.onn", "case.scenario:4:4: a lamp has no action or effect `onn`; did you mean `on`?"),
        ("0s mend bulp.on", "case.scenario:4:4: there is no node 'bulp'"),
        ("stub raed() = 1", "case.scenario:4:1: no function named `raed`"),
        ("0s hal temp=1", "case.scenario:4:4: there is no node 'hal'"),
    ],
)
def test_a_wrong_name_is_blamed_on_its_line(tmp_path, line, said):
    assert failure(tmp_path, ON + line).startswith(said)


def test_actuators_may_be_named_and_must_exist(tmp_path, folder):
    folder.rename(tmp_path / "code")
    text = "\nrule a = lamp.off()\n> a bulb.off()\n>> bulb.off !"
    assert failure(tmp_path, "actuators code/lamp.py" + text) == ""
    assert "there is no subclass of `Node`" in failure(tmp_path, "actuators" + text)
    assert failure(tmp_path, "actuators gone" + text).startswith("case.scenario:2:11: ")


def test_one_scenario_does_not_see_what_another_left_in_a_module(tmp_path, folder):
    (folder / "door.py").write_text(
        "from reactor import Node, action\n"
        "calls = []\n"
        "class Door(Node):\n"
        "    @action\n"
        "    async def lock(self):\n"
        "        calls.append(1)\n"
        "        await self.publish('calls', len(calls))\n"
    )
    text = "actuators\nrule a = front.lock()\n> a front.lock()\n>> front.publish('calls', 1)"
    assert [failure(tmp_path, text), failure(tmp_path, text)] == ["", ""]
