"""An event loop whose clock jumps to the next timer whenever nothing else can run."""

from __future__ import annotations

import asyncio
import selectors
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from reactor.runtime.limits import CLEAN_UP_S, MAX_TURNS_AT_ONE_INSTANT, THREAD_PATIENCE_S

_QUICK_THREAD_S = 0.25


class Restless(Exception):
    """Some task is always ready, so time would never pass."""


class _Selector(selectors.DefaultSelector):
    """The loop says here how long it means to sleep, which is the one moment to move its clock."""

    sleep: Callable[[float | None], float]

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        return super().select(0) or ((real_s := self.sleep(timeout)) > 0 and super().select(real_s)) or []


class VirtualLoop(asyncio.SelectorEventLoop):
    """Its time starts at 0. A thread takes none of it, unless it outlasts `THREAD_PATIENCE_S`."""

    def __init__(self) -> None:
        self._now_us = self._until_us = self._turns = 0
        self._done: Callable[[], bool] = bool
        self._threads: dict[asyncio.Future[Any], float] = {}
        selector = _Selector()
        selector.sleep = self._sleep
        super().__init__(selector)
        # After some months a float cannot tell one nanosecond from the next, and a due timer would not fire.
        self._clock_resolution = 1e-5

    def time(self) -> float:
        return self._now_us / 1e6

    def run_until(self, time_ms: int, done: Callable[[], bool]) -> None:
        """Runs until nothing is ready, and either the time has come or `done()`. Raises `Restless`."""
        self._until_us, self._done, self._turns = time_ms * 1000, done, 0
        outer = asyncio._get_running_loop()  # An async test may be the caller; its loop just waits.
        asyncio._set_running_loop(None)
        try:
            self.run_forever()
        finally:
            asyncio._set_running_loop(outer)

    def _sleep(self, timeout_s: float | None) -> float:
        """Moves the clock if it may, and returns the real time to wait."""
        if timeout_s == 0:
            self._turns += 1
            if self._turns > MAX_TURNS_AT_ONE_INSTANT:
                raise Restless
            return 0
        if self._threads:
            now_s = time.monotonic()
            self._threads = {f: end_s for f, end_s in self._threads.items() if end_s > now_s and not f.done()}
            if self._threads:
                return min(self._threads.values()) - now_s
        if self._now_us >= self._until_us or self._done():
            self.stop()
        else:
            step_us = self._until_us if timeout_s is None else max(1, round(timeout_s * 1e6))
            self._now_us, self._turns = min(self._until_us, self._now_us + step_us), 0
        return 0

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> asyncio.Future[Any]:  # type: ignore[override]
        outcome: Future[Any] = Future()

        def work() -> None:
            outcome.set_running_or_notify_cancel()
            try:
                outcome.set_result(func(*args))
            except BaseException as error:
                outcome.set_exception(error)

        if executor is None:
            thread = threading.Thread(target=work, daemon=True)
            thread.start()
            thread.join(_QUICK_THREAD_S)  # Threads that finish one by one do so in the same order every run.
        future = asyncio.wrap_future(outcome if executor is None else executor.submit(func, *args), loop=self)
        self._threads[future] = time.monotonic() + THREAD_PATIENCE_S
        return future

    def wind_up(self) -> None:
        """Cancels every task, gives it a moment to clean up, and closes the loop."""
        try:
            for task in asyncio.all_tasks(self):
                task.cancel()
            self._threads.clear()
            self.run_until(
                self._now_us // 1000 + round(CLEAN_UP_S * 2000), lambda: not asyncio.all_tasks(self)
            )
            self.create_task(self.shutdown_asyncgens())
            self.run_until(0, bool)
        except Restless:
            pass
        finally:
            self.close()
