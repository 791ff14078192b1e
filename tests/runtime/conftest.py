import pytest

from tests.runtime.support import MODEL


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "models" / "home.toml"
    path.parent.mkdir()
    path.write_text(MODEL)
    return path
