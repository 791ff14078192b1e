import pytest

from reactor.links.homeassistant import limits
from tests.links.homeassistant.home import Home
from tests.servers.fake_homeassistant import TOKEN, FakeHomeAssistant


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setenv("HOMEASSISTANT_TOKEN", TOKEN)
    for name in ("FIRST_RECONNECT_S", "MAX_RECONNECT_S", "STARTED_CHECK_S", "NODE_CHECK_S", "TOKEN_CHECK_S"):
        monkeypatch.setattr(limits, name, 0.01)


@pytest.fixture
async def server(quick):
    async with FakeHomeAssistant() as server:
        yield server


@pytest.fixture
def home(tmp_path, server):
    return Home(tmp_path, server)
