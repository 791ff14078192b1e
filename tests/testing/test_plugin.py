import os
import subprocess
import sys

from tests.replay.scenarios.support import write


def test_scenarios_are_collected_and_a_failure_is_their_difference(tmp_path):
    (tmp_path / "deep/er").mkdir(parents=True)
    write(tmp_path / "deep/er", "rule n = door.count()\n> n = 2", "good.scenario")
    write(tmp_path, "rule n = door.count()\n> n = 3", "wrong.scenario")
    write(tmp_path, "5x", "unreadable.scenario")
    (tmp_path / "test_fixture.py").write_text(
        "def test_it(simulate):\n    assert simulate('site.toml')['hall']\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", "-p", "reactor.testing.plugin"],
        cwd=tmp_path,
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert " 2 failed, 2 passed " in done.stdout
    assert "deep/er/good.scenario::good PASSED" in done.stdout
    assert "\nwrong.scenario:3: the outputs of loading differ\n" in done.stdout
    assert "\nunreadable.scenario:2:1: expected a duration" in done.stdout
    assert "plugin.py" not in done.stdout


def test_loading_the_plugin_does_not_import_the_engine():
    code = (
        "import sys, reactor.testing.plugin, reactor.testing.fixtures\n"
        "print(*sorted(name for name in sys.modules if name.startswith(('reactor', 'msgspec'))))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert loaded.split() == [
        "reactor",
        "reactor.testing",
        "reactor.testing.fixtures",
        "reactor.testing.plugin",
    ]
