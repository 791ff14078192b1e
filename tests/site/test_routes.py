import pytest

from reactor.site.routes import NoRouteError, RouteError, Router, format_route
from tests.house import model_of

CONFERENCE = [
    "room/socket",
    "room/light",
    "room/talk",
    "breaker/socket",
    "guest/talk/seat",
    "guest/seat",
    "phone",
]


def step(chains, start, end):
    text = "[contexts]\n" + "".join(f'c{index} = ["{chain}"]\n' for index, chain in enumerate(chains))
    hops = Router(model_of(text).schema).step(start, end)
    return [[[format_route(route) for route in tier] for tier in hop.tiers] for hop in hops]


def test_down_then_up():
    assert step(CONFERENCE, "room", "breaker") == [[["room > socket < breaker"]]]


def test_tiers_go_from_short_to_long():
    assert step(CONFERENCE, "room", "guest") == [[["room > talk < guest"], ["room > talk > seat < guest"]]]


def test_climb_and_same_type():
    assert step(CONFERENCE, "light", "breaker") == [[["light < room"]], [["room > socket < breaker"]]]
    assert step(CONFERENCE, "light", "light") == []


def test_no_route():
    with pytest.raises(NoRouteError):
        step(CONFERENCE, "light", "phone")


def test_two_equally_near_ancestors_are_both_offered():
    with pytest.raises(RouteError, match="write `a/p/b` or `a/q/b`"):
        step(["p/a", "p/b", "q/a", "q/b"], "a", "b")


def test_a_tangle_of_types_is_refused():
    everything = [f"t{i}/t{j}" for j in range(30) for i in range(j)]
    with pytest.raises(RouteError, match="exceed the limit"):
        step(everything, "t0", "t29")
