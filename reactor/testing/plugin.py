"""The pytest plug-in: each `.scenario` file is a test, and the fixtures are there for tests in Python.

Every pytest run in an environment that holds Reactor loads this module, so the engine is imported only
once a scenario runs.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

pytest_plugins = ["reactor.testing.fixtures"]


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() == ".scenario" and not file_path.name.startswith("."):
        return ScenarioFile.from_parent(parent, path=file_path)
    return None


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        # The file is read when it runs, so that a mistake in it fails one test and not the collection.
        yield ScenarioItem.from_parent(self, name=self.path.stem)


class ScenarioFailed(Exception):
    """Its text is the whole report; a traceback would add nothing."""


class ScenarioItem(pytest.Item):
    def runtest(self) -> None:
        from reactor.replay.scenarios.display import failure_text, notes_text
        from reactor.replay.scenarios.runner import run_scenario

        here = Path.cwd()
        result = run_scenario(self.path.relative_to(here) if self.path.is_relative_to(here) else self.path)
        self.add_report_section("call", "notes", notes_text(result))
        if not result.passed:
            raise ScenarioFailed(failure_text(result))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, ScenarioFailed):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"scenario {self.name}"
