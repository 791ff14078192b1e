"""Tests of the code in actuators/. Reactor's `simulate` fixture runs it on virtual time and sends nothing."""

from typing import Any


def test_the_blind_is_closed_only_once_it_has_travelled(simulate: Any) -> None:
    home = simulate("models/home.toml")

    home.update("lounge", temp=28, lux=5000)
    assert home.published == [("blinds/lounge_blind/set", "CLOSE")]

    home.advance("19s")
    assert home["lounge_blind"]["state"] is None
    home.advance("1s")
    assert home["lounge_blind"]["state"] == "closed"


def test_a_lamp_is_never_dimmed_beyond_its_range(simulate: Any) -> None:
    home = simulate("models/home.toml")

    home.call("hall_lamp", "dim", 140)

    assert home.published == [("lights/hall_lamp/level", "100")]
