"""Faults that users of other rule engines keep reporting. Each test is named for one, by its number."""

from textwrap import dedent

import pytest

from reactor.replay.scenarios.display import failure_text
from reactor.replay.scenarios.runner import run_scenario
from tests.daemon.conftest import clocks, rig  # noqa: F401
from tests.house import MODEL


@pytest.fixture
def play(tmp_path):
    """Runs a scenario on the test house, which must pass."""

    def play(text):
        (tmp_path / "house.toml").write_text(MODEL)
        (path := tmp_path / "case.scenario").write_text("model house.toml\n" + dedent(text))
        result = run_scenario(path)
        assert result.passed, failure_text(result)

    return play
