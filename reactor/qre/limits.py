"""Limits on patterns. `docs/patterns.md` states each of them."""

from reactor.qre.errors import TooLargeError

MAX_FORMS = 2_000
MAX_TESTS = 5_000
MAX_DEPTH = 80
MAX_WINDOW = 10_000
MAX_CHECK_STEPS = 1_000_000

MOVES_KEPT = 25_000
"""A machine that has worked out this many moves forgets them all, which bounds its memory."""


class Budget:
    """Checking can take exponential time, so it counts its steps and gives up the same way everywhere."""

    def __init__(self) -> None:
        self._left = MAX_CHECK_STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooLargeError(f"it needs more than the limit of {MAX_CHECK_STEPS:,} steps")
