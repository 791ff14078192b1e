import random
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from reactor.replay.readings import spool
from reactor.replay.readings.spool import Spool


@pytest.mark.parametrize("seed", range(30))
def test_the_spool_is_a_stable_sort(seed, monkeypatch):
    monkeypatch.setattr(spool, "PAGE_BYTES", 60)
    monkeypatch.setattr(spool, "RUNS_MERGED", 3)
    chance, kept = random.Random(seed), []
    with closing(Spool()) as sorter:
        for block in range(chance.randrange(40)):
            times = [chance.randrange(-3, 9) + block * (seed % 3) * 6 for _ in range(chance.randrange(25))]
            steps = [(time_ms, "n", {"at": [block, n]}) for n, time_ms in enumerate(times)]
            mark = sorter.mark()
            sorter.add(list(steps))
            if chance.random() < 0.2:
                sorter.roll_back(mark)
            else:
                kept += steps
        for _ in range(2):
            assert [step for batch in sorter.batches() for step in batch] == sorted(kept, key=lambda s: s[0])


def test_ties_go_by_file_and_then_by_row(files):
    Path("b.csv").write_text("time,pm1.power\n5,1\n3,2\n5,3\n")
    Path("a.csv").write_text("time,pm1.power\n5,4\n3,5\n3,6\n")
    assert [values["power"] for _, _, values in files.read_all(["b.csv", "a.csv"])] == [2, 5, 6, 1, 3, 4]


def test_reading_a_file_again_keeps_the_files_before_it(files):
    Path("a.csv").write_text("time,pm1.power\n2026-01-01,1\n")
    Path("b.csv").write_text("time,pm1.power\n02/01/2026,3\n01/13/2026,2\n")
    assert [values["power"] for _, _, values in files.read_all(["a.csv", "b.csv"])] == [1, 2, 3]
    assert files.readings == 3


def test_more_files_than_may_be_open(files):
    resource = pytest.importorskip("resource")
    for n in range(300):
        Path(f"{n}.csv").write_text(f"time,pm1.power\n{300 - n},{n}\n")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (128, limits[1]))
    try:
        steps = files.read_all([f"{n}.csv" for n in range(300)])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert [values["power"] for _, _, values in steps] == list(range(299, -1, -1))


def test_memory_does_not_grow_with_disordered_input(monkeypatch):
    monkeypatch.setattr(spool, "PAGE_BYTES", 1000)
    monkeypatch.setattr(spool, "RUNS_MERGED", 4)

    def peak_bytes(blocks):
        chance = random.Random(0)
        tracemalloc.start()
        try:
            with closing(Spool()) as sorter:
                for _ in range(blocks):
                    sorter.add([(chance.randrange(10**9), "n", {"x": 1.5}) for _ in range(300)])
                assert sum(map(len, sorter.batches())) == blocks * 300
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak_bytes(80) < 2 * peak_bytes(8)
