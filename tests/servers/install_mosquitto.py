"""Gets Debian's mosquitto for the tests: `python -m tests.servers.install_mosquitto` prints where it is.

The packages are unpacked into the user's cache instead of being installed. That needs no root, and leaves no
service listening.
"""

import fcntl
import os
import re
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reactor-tests"


def mosquitto_root():
    """A folder with `usr/sbin/mosquitto`, `usr/bin/mosquitto_passwd` and the libraries that this machine lacks."""
    root = CACHE / "mosquitto"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "mosquitto.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as work:
                _unpack(Path(work)).rename(root)
    return root


def environment(root):
    folders = [*root.glob("usr/lib/*-linux-*"), *root.glob("lib/*-linux-*")]
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(map(str, folders))}


def _unpack(work):
    def run(*command):
        done = subprocess.run(command, cwd=work, capture_output=True, text=True, timeout=600)
        if done.returncode:
            raise RuntimeError(f"mosquitto cannot be had: {' '.join(command)}\n{done.stdout}{done.stderr}")
        return done.stdout

    (work / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-q", "-o", f"Dir::State::Lists={work / 'lists'}", "-o", f"Dir::Cache={work}"]
    run(*apt, "update")
    plan = run(*apt, "install", "--simulate", "--no-install-recommends", "mosquitto")
    run(*apt, "download", *{"mosquitto", *re.findall(r"^Inst (\S+)", plan, re.MULTILINE)})
    for package in work.glob("*.deb"):
        run("dpkg-deb", "--extract", package.name, "root")
    return work / "root"


if __name__ == "__main__":
    print(mosquitto_root())
