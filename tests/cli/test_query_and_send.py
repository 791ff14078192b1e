import contextlib
import http.server
import json
import re
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from reactor.cli.main import main
from reactor.web.access import announced
from tests.house import MODEL
from tests.servers.daemon_process import REACTOR, DaemonProcess, environment


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    models = tmp_path_factory.mktemp("site") / "models"
    models.mkdir()
    (models / "site.toml").write_text(
        MODEL + '[nodes.socket]\n"plug 1/é" = {}\n[types.socket.attributes]\nw = "number"'
    )
    with DaemonProcess(models / "site.toml", models / "site.state", token=None) as daemon:
        yield daemon


@pytest.fixture
def reactor(daemon, monkeypatch, capsys):
    """Runs a command in the site's folder, and gives what it printed."""
    for name in ("REACTOR_TOKEN", "REACTOR_URL", "REACTOR_STATE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(daemon.state.parents[1])

    def run(line, status=0):
        found = main(shlex.split(line))
        printed = capsys.readouterr()
        assert found == status, printed
        return (printed.err if status else printed.out).removesuffix("\n")

    return run


@contextlib.contextmanager
def other_server(status=200, **headers):
    """Gives its URL, and the `Authorization` header of each request that it gets."""
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.headers["authorization"])
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"{}")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_each_shape_of_query(reactor):
    assert reactor("send m1 power=5 m2 power=2.5") == "2 readings accepted"
    assert reactor("send 'plug 1/é' w=1 --json --time 1700000000") == '{"accepted": 1}'
    assert reactor("query 'meter.get(power)'") == "m1 = 5\nm2 = 2.5"
    assert reactor("query 'meter{power > 3}'") == "m1"
    assert reactor("query 'meter{power > 30}'") == ""
    assert reactor("query 'meter.sum(power)'") == "7.5"
    assert reactor("query 'meter{power > 30}.avg(power)'") == "null"
    assert reactor("query 'socket.get(w)'") == "`plug 1/é` = 1"
    assert json.loads(reactor("query 'breaker:meter.sum(power)' --json"))["rows"] == [
        {"node": "b1", "value": 7.5}
    ]


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("temp=-1.5e1", -15),
        ("temp=5,", 5),
        ("n=null", None),
        ("m=NaN", None),
        ("motion=true", True),
        ("wake=7:05", "07:05"),
        ("note=away", "away"),
        ("note=nan", "nan"),
        ("note='5'", "5"),
        ("note='it''s'", "it's"),
        ("note=two words", "two words"),
        ("note=#fff", "#fff"),
        ("note=a#b=c", "a#b=c"),
        ("note=", ""),
    ],
)
def test_values_are_read_as_in_scenarios(reactor, daemon, word, value):
    reactor(f"send hall {shlex.quote(word)}")
    assert daemon.attributes("hall")[word.partition("=")[0]] == value


def test_text_cannot_steer_the_terminal(reactor, daemon):
    daemon.write("study", note="a\x1b[2J\nb")
    assert reactor("query 'study.get(note)'").endswith(r"'a\x1b[2J\nb'")


def test_mistakes(reactor):
    assert reactor("query 'room{moton}'", 1) == (
        "query:1:6: a room has no attribute `moton`; did you mean `motion`?\n    room{moton}\n         ^^^^^"
    )
    assert "cannot call `on`" in reactor("query 'light.on()' --watch", 1)
    assert "m1.power: expected a number, not '5,5'" in reactor("send m1 power=5,5", 1)
    assert "did you mean `m1`?" in reactor("send m11 power=5", 1)
    assert "expected KEY=VALUE after 'm1'" in reactor("send m1 power 5", 1)
    assert "given twice" in reactor("send m1 power=1 power=2", 1)
    assert "not closed" in reactor('send hall "note=\'open"', 1)
    assert "in the future" in reactor("send m1 power=5 --time 2099-01-01", 1)
    assert "not UTF-8" in reactor("send hall note=\udcff", 1)


def test_the_ways_to_name_a_daemon(reactor, daemon, monkeypatch, tmp_path):
    ask, token = "query 'room.count()'", daemon.state / "token"
    assert reactor(f"{ask} --url {daemon.url}") == "2"
    monkeypatch.chdir(tmp_path)
    assert "no daemon is running from this folder" in reactor(ask, 1)
    assert "there is no token for" in reactor(f"{ask} --url {daemon.url}", 1)
    assert reactor(f"{ask} --state {daemon.state}") == "2"
    monkeypatch.setenv("REACTOR_STATE", str(daemon.state))
    assert reactor(ask) == "2"
    monkeypatch.delenv("REACTOR_STATE")
    monkeypatch.setenv("REACTOR_URL", daemon.url)
    monkeypatch.setenv("REACTOR_TOKEN", "not-the-token")
    assert reactor(ask, 1) == f"{daemon.url} does not accept the token in REACTOR_TOKEN"
    assert reactor(f"{ask} --http {daemon.url.removeprefix('http://')} --token-file {token}") == "2"
    monkeypatch.setenv("REACTOR_TOKEN", token.read_text())
    assert reactor(ask) == "2"
    assert "hunter2" not in reactor(f"{ask} --url {daemon.url.replace('//', '//me:hunter2@')}", 1)


def test_a_token_goes_only_where_it_belongs(reactor, daemon, monkeypatch, tmp_path):
    with other_server() as (url, seen):
        assert "there is no token for" in reactor(f"query room --url {url}", 1)
        (tmp_path / "address").write_text(url)  # As a crash leaves it.
        (tmp_path / "token").write_text("token-of-a-dead-daemon")
        assert "no daemon is running on this state folder" in reactor(f"query room --state {tmp_path}", 1)
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY", "REACTOR_URL"):
            monkeypatch.setenv(name, url)
        monkeypatch.setenv("REACTOR_TOKEN", "token-for-the-url")
        assert reactor(f"query 'room.count()' --state {daemon.state}") == "2"
        with other_server(307, location=url) as (redirecting, _):
            assert "does not answer as Reactor does (307" in reactor(f"query room --url {redirecting}", 1)
        assert seen == []
        assert "does not answer as Reactor does (200" in reactor("query room", 1)
        assert seen == ["Bearer token-for-the-url"]


def test_it_does_not_guess_between_two_daemons(reactor, daemon, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        for name in "ab":
            (tmp_path / name).mkdir()
            stack.enter_context(announced(tmp_path / name, f"{daemon.url}/{name}"))
        assert reactor("send m1 power=1", 1).endswith("choose with --state a or --state b")


def test_watching_until_ctrl_c_or_until_the_daemon_stops(tmp_path):
    (tmp_path / "site.toml").write_text(MODEL)

    def watch(*words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen(
            [*REACTOR, "query", "--watch", *words], cwd=tmp_path, env=environment(), **pipes
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    with (
        DaemonProcess(tmp_path / "site.toml", tmp_path / "s", token=None) as daemon,
        contextlib.ExitStack() as stack,
    ):
        daemon.write("m1", power=5)
        text, lines = watch("meter{power > 1}"), watch("meter.sum(power)", "--json")
        assert re.fullmatch(r"\d\d:\d\d:\d\d \+ m1\n", text.stdout.readline())
        assert json.loads(lines.stdout.readline())["value"] == 5
        daemon.write("m1", power=0)
        assert text.stdout.readline()[9:] == "- m1\n"
        assert json.loads(lines.stdout.readline())["value"] == 0
        text.send_signal(signal.SIGINT)
        assert (text.wait(60), text.stdout.read()) == (130, "")
        assert daemon.stop() == 0
        assert (lines.wait(60), lines.stdout.read()) == (1, "the daemon has stopped\n")


def test_the_clients_import_neither_the_engine_nor_a_server():
    code = "import sys, reactor.cli.query, reactor.cli.send; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"asyncio", "starlette", "uvicorn", "reactor.engine"}.isdisjoint(loaded)
