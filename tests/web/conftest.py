import logging

import pytest

from tests.web.served import Web


@pytest.fixture
def site(tmp_path, monkeypatch, caplog):
    """Not yet started. Whatever the test sends, nothing may log a traceback."""
    monkeypatch.delenv("REACTOR_TOKEN", raising=False)
    yield Web(tmp_path)
    records = [*caplog.get_records("call"), *caplog.records]
    assert [each.getMessage() for each in records if each.exc_info and each.levelno >= logging.WARNING] == []


@pytest.fixture
async def web(site):
    async with site.serving():
        yield site
