"""The `simulate` fixture. pytest imports this at every start, so the runtime is imported only on use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from reactor.testing.fixture_site import Simulator

__all__ = ["simulate"]


@pytest.fixture
def simulate(request: pytest.FixtureRequest) -> Iterator[Simulator]:
    """Runs Node subclasses on virtual time, with their outside effects recorded and not performed.

    `simulate("models/home.toml")` opens a site, and `simulate(Blind, attributes={"state": "text"})` makes
    one with the single node `blind1`. Neither the test nor the site needs `async` or a real sleep.
    """
    from reactor.testing.fixture_site import Simulator

    with Simulator([request.path.parent, request.config.rootpath]) as simulator:
        yield simulator
