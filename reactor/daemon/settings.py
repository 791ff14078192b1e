"""The `[daemon]` table of a model."""

from dataclasses import dataclass

from reactor.site.faults import Faults
from reactor.site.model import Model


@dataclass(frozen=True)
class DaemonSettings:
    startup_ms: int = 2000
    flap_limit: int = 30
    flap_pause_ms: int = 600_000


def daemon_settings(model: Model) -> DaemonSettings:
    """Raises `LoadError`."""
    faults, path, default = Faults(model.source), ("daemon",), DaemonSettings()
    table = faults.table(model.bindings.get(path, {}), path, ("startup", "flap_limit", "flap_pause"))
    settings = DaemonSettings(
        faults.duration(table, path, "startup", default.startup_ms),
        faults.option(table, path, "flap_limit", int, default.flap_limit),
        faults.duration(table, path, "flap_pause", default.flap_pause_ms),
    )
    if settings.flap_limit < 2:
        faults.add((*path, "flap_limit"), "`flap_limit` must be at least 2")
    faults.raise_any()
    return settings
