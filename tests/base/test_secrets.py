import pytest

from reactor.base import secrets
from reactor.base.errors import InputError, brief

LONG = "0123456789abcdef" + "x" * 100


@pytest.fixture(autouse=True)
def none_known(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())


def test_a_secret_is_hidden_whole_or_cut_short(monkeypatch, tmp_path):
    monkeypatch.setenv("SOME_TOKEN", LONG)
    (tmp_path / "password").write_text("hunter2\n")
    assert (secrets.from_environment("SOME_TOKEN"), secrets.from_file(tmp_path / "password")) == (
        LONG,
        "hunter2",
    )
    assert secrets.redact(f"a {LONG} b {brief(LONG)}") == "a [secret] b '[secret]..."


def test_a_secret_written_in_place_of_a_variable_is_not_repeated():
    with pytest.raises(InputError) as raised:
        secrets.from_environment("hunter2")
    assert "hunter2" not in str(raised.value)
