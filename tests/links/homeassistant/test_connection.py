import asyncio
import logging
import shutil
import ssl
import subprocess

import pytest

from reactor.base.errors import ReactorError
from reactor.links.homeassistant import limits
from tests.daemon.rig import until
from tests.links.homeassistant.home import NODES, Home
from tests.servers.fake_homeassistant import TOKEN, FakeHomeAssistant


async def test_a_wrong_token_is_said_plainly_and_tried_only_three_times(home, server, monkeypatch):
    monkeypatch.setattr(limits, "REFUSED_TOKEN_PAUSES_S", (0.02, 0.02))
    token = home.folder / "token"
    token.write_text("a-wrong-token\n")
    async with home.running(settings='token_file = "token"', wait=False):
        await until(lambda: len(server.logins) == 3)
        await asyncio.sleep(0.2)  # Time for several more, were it going on.
        assert server.logins == ["a-wrong-token"] * 3
        (notice,) = home.notices()
        assert "it refused the access token; make a long-lived access token" in notice
        token.write_text(f"\ufeff{TOKEN}\r\n")
        await until(lambda: home.link.connected)


async def test_a_reload_does_not_try_a_refused_token_again(home, server, monkeypatch):
    monkeypatch.setattr("reactor.daemon.limits.MAX_SYNC_WAIT_S", 0)
    server.token = "another"
    async with home.running() as daemon:
        await until(home.notices)
        link = home.link
        home.write_model(NODES, 'grace = "5s"')
        assert daemon.reload()
        assert (home.link is link, len(server.logins)) == (True, 1)


async def test_a_reload_with_another_address_moves_there(home, server):
    async with home.running() as daemon, FakeHomeAssistant() as other:
        Home(home.folder, other).write_model()
        other.set("sensor.temp", "7")
        assert daemon.reload()
        await until(lambda: home.value("hall", "temp") == 7 and not server.subscribers)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "no access token for Home Assistant: set HOMEASSISTANT_TOKEN"),
        ('token_env = "NOT_SET_ANYWHERE"', "the environment variable that `token_env` names is not set"),
        ('token_file = "nowhere"', "nowhere: cannot be read"),
    ],
)
async def test_it_does_not_start_without_a_token(home, monkeypatch, settings, message):
    monkeypatch.delenv("HOMEASSISTANT_TOKEN")
    with pytest.raises(ReactorError, match=message):
        async with home.running(settings=settings):
            pass


async def test_the_token_reaches_no_log_and_no_stored_file(home, caplog):
    caplog.set_level(logging.DEBUG)
    async with home.running():
        await home.settled()
    ours = [record.getMessage() for record in caplog.records if record.name != "websockets.server"]
    assert any("connected to Home Assistant" in message for message in ours)
    assert not any(TOKEN[-8:] in message for message in ours)
    assert not any(TOKEN.encode() in path.read_bytes() for path in (home.folder / "state").iterdir())


async def test_a_proxy_in_the_environment_is_not_used(home, monkeypatch):
    seen = []
    async with await asyncio.start_server(
        lambda _, writer: seen.append(writer.close()), "127.0.0.1", 0
    ) as proxy:
        for name in ("ws_proxy", "http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        async with home.running():
            assert (home.link.connected, seen) == (True, [])


@pytest.mark.parametrize(
    ("status", "advice"),
    [(302, "put the final address in `url`"), (403, "ip_bans.yaml"), (404, "check `url`")],
)
async def test_a_refusal_or_redirect_is_explained_and_not_followed(tmp_path, server, status, advice):
    def refuse(websocket, request):
        response = websocket.respond(status, "No.")
        response.headers["Location"] = f"ws://127.0.0.1:{server.port}/api/websocket"
        return response

    async with FakeHomeAssistant(process_request=refuse) as front:
        home = Home(tmp_path, front)
        async with home.running(wait=False):
            await until(lambda: home.told(advice))
    assert server.logins == []


async def test_tls_trusts_only_the_given_authority(tmp_path, quick):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    await asyncio.to_thread(subprocess.run, [*command.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    async with FakeHomeAssistant(ssl=context) as server:
        home = Home(tmp_path, server)
        home.scheme = "https"
        async with home.running(wait=False):
            await until(lambda: home.told("its certificate is not trusted"))
        assert server.logins == []
        async with home.running(settings='ca_file = "ca.pem"'):
            assert home.value("hall", "temp") == 20
        shutil.rmtree(tmp_path / "state")  # Otherwise the model stored there would run on.
        with pytest.raises(ReactorError, match=r"key\.pem: cannot be read as a CA file: it holds no PEM"):
            async with home.running(settings='ca_file = "key.pem"'):
                pass


async def test_a_server_that_falls_silent_is_noticed(home, server, monkeypatch):
    monkeypatch.setattr(limits, "PING_S", 0.1)
    async with home.running():
        (websocket,) = await until(lambda: list(server.subscribers))
        websocket.transport.pause_reading()
        await until(lambda: home.told("it stopped answering"))
        websocket.transport.abort()
        await home.settled()


async def test_a_large_home_works_and_still_gets_suggestions(home, server):
    for number in range(20_000):
        server.set(f"sensor.filler_{number}", "1", friendly_name="x" * 250)
    server.set("sensor.porch_temperature", "3")
    async with home.running(nodes=NODES.replace("sensor.lux", "sensor.proch_temperature")):
        assert home.value("hall", "temp") == 20
        assert home.told("did you mean `sensor.porch_temperature`?")


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_MESSAGE_BYTES", "larger than the limit of"), ("MAX_ENTITIES", "more entities than")],
)
async def test_a_home_beyond_the_limits_is_refused_plainly(home, server, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 500)
    for number in range(500):
        server.set(f"sensor.filler_{number}", "1")
    async with home.running(wait=False):
        await until(lambda: home.told(message))
        assert (home.link.connected, len(server.logins)) == (False, 1)


async def test_a_burst_loses_no_reading(home, server):
    async with home.running() as daemon:
        before = daemon.notices.counters["readings", "homeassistant"]
        for number in range(3000):
            server.set("sensor.lux", str(number))
        await until(lambda: home.value("hall", "lux") == 2999)
        assert daemon.notices.counters["readings", "homeassistant"] - before == 3000
