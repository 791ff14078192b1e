"""Makes the environment of the Home Assistant that tests run. `python -m` this module to do so ahead of time."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

PINS = Path(__file__).with_name("homeassistant-pins.txt")
HOME = Path(__file__).parents[2] / ".venv-homeassistant"
_IS_SUITABLE = "import sys, ensurepip; sys.exit(not (3, 13, 2) <= sys.version_info < (3, 14))"


def homeassistant_python():
    """The interpreter that has Home Assistant. The first call installs it, which takes a minute or two."""
    HOME.mkdir(exist_ok=True)
    python, installed = HOME / "env/bin/python", HOME / "installed.txt"
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (python.exists() and installed.exists() and installed.read_text() == PINS.read_text()):
            installed.unlink(missing_ok=True)
            _run(_installed_python() or _conda_python(), "-m", "venv", "--clear", HOME / "env")
            _run(python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "-r", PINS)
            shutil.copy(PINS, installed)
    return python


def _installed_python():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = [sys.executable, shutil.which("python3.13"), *pyenv.glob("versions/3.13*/bin/python")]
    for python in filter(None, candidates):
        if subprocess.run([python, "-c", _IS_SUITABLE], capture_output=True).returncode == 0:
            return python
    return None


def _conda_python():
    python = HOME / "python/bin/python"
    if not python.exists():
        if shutil.which("micromamba") is None:
            raise RuntimeError(
                "Home Assistant needs Python 3.13.2 or a later 3.13: put python3.13 or micromamba on PATH"
            )
        channel = ("--override-channels", "--channel", "conda-forge")
        _run("micromamba", "create", "--yes", "--prefix", HOME / "python", *channel, "python=3.13")
    return python


def _run(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        shown = " ".join(map(str, command))
        raise RuntimeError(f"Home Assistant could not be installed: `{shown}` said:\n{done.stdout[-3000:]}")


if __name__ == "__main__":
    print(homeassistant_python())
