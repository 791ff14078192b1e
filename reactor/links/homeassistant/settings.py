"""The `[homeassistant]` table of a model."""

import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from reactor.base import secrets
from reactor.base.errors import InputError, ReactorError
from reactor.links.homeassistant import limits
from reactor.site.faults import Faults
from reactor.site.model import Model

PATH = ("homeassistant",)
TOKEN_VARIABLE = "HOMEASSISTANT_TOKEN"

_KEYS = ("url", "token_env", "token_file", "ca_file", "grace")
_SECRET_KEY = re.compile(r"(.*_)?(token|password|key)")
_TOKEN = re.compile(r"eyJ[\w-]+\.[\w-]+")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
_ENDPOINT = "/api/websocket"
_EXAMPLE = 'url = "http://homeassistant.local:8123"'


@dataclass(frozen=True)
class Settings:
    """`url` is that of the WebSocket endpoint."""

    url: str
    token_env: str = TOKEN_VARIABLE
    token_file: Path | None = None
    ca_file: Path | None = None
    grace_ms: int = limits.GRACE_MS

    def read_token(self) -> str:
        """Raises `ReactorError`."""
        try:
            if self.token_file is not None:
                return secrets.from_file(self.token_file)
            return secrets.from_environment(self.token_env)
        except InputError as error:
            # What stands in `token_env` is not shown, in case it is the secret itself.
            if self.token_file is not None:
                problem = str(error)
            elif self.token_env == TOKEN_VARIABLE:
                problem = f"set {TOKEN_VARIABLE}, or give `token_env` or `token_file` under [homeassistant]"
            else:
                problem = "the environment variable that `token_env` names is not set"
            raise ReactorError(f"there is no access token for Home Assistant: {problem}") from None

    def read_trust(self) -> ssl.SSLContext | None:
        """Raises `ReactorError`."""
        if not self.url.startswith("wss:"):
            return None
        try:
            return ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise ReactorError(f"{self.ca_file}: cannot be read as a CA file: {reason}") from None


def read_settings(model: Model, faults: Faults) -> Settings:
    if PATH not in model.bindings:
        first = next(path for path in model.bindings if path[-1] == "homeassistant")
        faults.add(first, f"say where Home Assistant is: add a table [homeassistant] with {_EXAMPLE}")
        return Settings("")
    stated = faults.table(model.bindings[PATH], PATH)
    table = faults.table(_without_secrets(stated, faults), PATH, _KEYS)
    url = ""
    if "url" not in stated:
        faults.add(PATH, f"say where Home Assistant is, as in {_EXAMPLE}")
    elif (text := faults.option(table, PATH, "url", str)) is not None:
        with faults.at((*PATH, "url")):
            url = _endpoint(text)
    if "token_env" in table and "token_file" in table:
        faults.add((*PATH, "token_file"), "give `token_env` or `token_file`, not both")
    if "ca_file" in table and url.startswith("ws:"):
        faults.add((*PATH, "ca_file"), "`ca_file` has no effect unless `url` begins with https://")
    folder = Path(model.source.name).parent
    token_file, ca_file = (faults.option(table, PATH, key, str) for key in ("token_file", "ca_file"))
    return Settings(
        url,
        faults.option(table, PATH, "token_env", str, TOKEN_VARIABLE),
        None if token_file is None else folder / token_file,
        None if ca_file is None else folder / ca_file,
        faults.duration(table, PATH, "grace", limits.GRACE_MS),
    )


def _without_secrets(table: dict[str, Any], faults: Faults) -> dict[str, Any]:
    """A fault shows the line that it points at, so these point at the table's heading."""
    rest = {}
    for key, value in table.items():
        text = value if isinstance(value, str) else ""
        if (
            _SECRET_KEY.fullmatch(key.lower())
            or _TOKEN.search(text)
            or (key == "token_env" and text and not _VARIABLE.fullmatch(text))
            or (key == "url" and ("@" in text or "?" in text))
        ):
            secrets.remember(text)
            faults.add(
                PATH,
                f"`{key}` seems to hold a secret, which must not be written in the model; put the token in the "
                f'environment variable {TOKEN_VARIABLE}, or name its place with `token_env = "NAME"` or `token_file`',
            )
        else:
            rest[key] = value
    return rest


def _endpoint(text: str) -> str:
    try:
        parts = urlsplit(text.strip())
        host = (parts.hostname or "").encode("idna")
        sound = parts.scheme in _SCHEMES and host and b" " not in host and parts.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise InputError(f"this is not an address of Home Assistant; write one such as {_EXAMPLE}")
    path = parts.path.rstrip("/").removesuffix("/websocket").removesuffix("/api")
    return f"{_SCHEMES[parts.scheme]}://{parts.netloc}{path}{_ENDPOINT}"
