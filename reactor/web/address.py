"""Where a daemon listens."""

import re
from typing import NamedTuple

from reactor.base.errors import InputError

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(
    r"(?:http://)?(?:(?:\[(?P<v6>[0-9a-f:.]+(?:%[\w.-]+)?)\]|(?P<name>[\w.-]*)):)?(?P<port>[0-9]{1,5})/?",
    re.ASCII | re.IGNORECASE,
)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        """How this machine reaches it. An address that means "every interface" is none to connect to."""
        host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(self.host, self.host)
        return f"http://{Address(host, self.port)}"


DEFAULT = Address(LOOPBACK, 7322)
ANY_FREE_PORT = Address(LOOPBACK, 0)


def parse_address(text: str) -> Address:
    """Without a host it is loopback, never every interface. Raises `InputError`."""
    found = _ADDRESS.fullmatch(text)
    if found is None or int(found["port"]) > 65_535:
        raise InputError(
            f"expected HOST:PORT with a port up to 65535, such as {DEFAULT} or [::1]:{DEFAULT.port}"
        )
    return Address(found["v6"] or found["name"] or LOOPBACK, int(found["port"]))
