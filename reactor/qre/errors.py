"""What can be wrong with a pattern, before it runs and while it does."""

from reactor.base.errors import ReactorError


class PatternError(ReactorError, ValueError):
    """The base of all errors of `reactor.qre`."""


class TooLargeError(PatternError):
    """The pattern is beyond a limit, and so cannot be checked."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"this pattern is too large to check: {reason}; make it simpler, or cut it in two with `>>`"
        )


class SecondParseError(PatternError):
    """The items so far match in two ways, which an opaque condition hid from the check."""

    def __init__(self) -> None:
        super().__init__("the items so far match the pattern in two ways, so it has no value")


class NoMatchError(PatternError):
    """The stream as a whole does not match."""
