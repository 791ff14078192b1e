import contextlib
from datetime import datetime

from reactor.site.changes import Write
from reactor.web import limits
from tests.daemon.rig import until
from tests.web.served import events, slow_disk, until_closed


@contextlib.asynccontextmanager
async def watching(web, query):
    async with (
        web.http.stream("GET", "/api/stream", params={"query": query}) as response,
        contextlib.aclosing(events(response)) as stream,
    ):
        assert response.headers["content-type"].startswith("text/event-stream")
        yield stream


async def take(stream, count):
    return [tuple((await anext(stream)).values())[1:] for _ in range(count)]


async def test_it_gives_what_matches_and_then_each_change(web):
    await web.post("hall", temp=30)
    async with watching(web, "room{temp > 25}") as members, watching(web, "room.get(note)") as values:
        first = await anext(members)
        assert datetime.fromisoformat(first.pop("time")).tzinfo is not None
        assert first == {"kind": "enter", "node": "hall", "value": True}
        await web.post("hall", temp=20, note="a\n\ndata: b")
        await web.post("hall", note=None)
        assert await take(members, 1) == [("leave", "hall", None)]
        assert await take(values, 2) == [("value", "hall", "a\n\ndata: b"), ("value", "hall", None)]
    await until(lambda: not web.watches)
    assert (await web.get("/api/status"))["streams"] == 0


async def test_a_watcher_keeps_up_with_the_largest_batch(web):
    powers = range(limits.MAX_ELEMENTS)
    async with watching(web, "meter.get(power)") as stream:
        await web.http.post("/api/readings", json=[{"node": "m1", "values": {"power": n}} for n in powers])
        assert await take(stream, len(powers)) == [("value", "m1", n) for n in powers]


async def test_a_quiet_stream_is_kept_alive_and_shows_only_what_is_on_disk(web, monkeypatch):
    monkeypatch.setattr(limits, "KEEP_ALIVE_S", 0.01)
    reader, _ = await web.connect(web.head("GET /api/stream?query=meter.get(power)"))
    await reader.readuntil(b": alive\n\n")
    await web.daemon.durable()
    with slow_disk(monkeypatch) as is_writing:
        await web.connect(
            web.head("POST /api/readings", "content-length: 36") + b'[{"node":"m1","values":{"power":5}}]'
        )
        await until(is_writing)
        for _ in range(10):
            assert b"data:" not in await reader.readuntil(b": alive\n\n")
    await reader.readuntil(b'"value":5}')


async def flood(web, enough):
    for number in range(1000):
        await web.daemon.submit(
            [[Write("hall", {"note": f"{number} {n:1000}"})] for n in range(2000)], "test"
        )
        if enough():
            return
    raise AssertionError("the watcher was never dropped")


async def test_a_watcher_that_falls_behind_is_dropped_and_told(web):
    reader, _ = await web.connect(web.head("GET /api/stream?query=room.get(note)"))
    await until(lambda: web.watches)
    await flood(web, lambda: not web.watches)
    assert b"changes behind and was dropped" in (await until_closed(reader)).rpartition(b"event: end")[2]
    assert web.counted("dropped_clients", "behind") == 1


async def test_a_watcher_that_reads_nothing_is_cut_off(web, monkeypatch):
    monkeypatch.setattr(limits, "STALL_S", 0.05)
    await web.connect(web.head("GET /api/stream?query=room.get(note)"))
    await until(lambda: web.watches)
    await flood(web, lambda: not web.watches)
    await until(lambda: web.counted("dropped_clients", "stalled"))
    assert (await web.get("/api/status"))["streams"] == 0


async def test_no_watcher_holds_up_a_stop(site, monkeypatch):
    monkeypatch.setattr(limits, "STALL_S", 3600)
    monkeypatch.setattr(limits, "GOODBYE_S", 0.2)
    async with site.serving() as web:
        await web.connect(web.head("GET /api/stream?query=room.get(note)"))
        await until(lambda: web.watches)
        await flood(web, lambda: not web.watches)
        await web.connect(web.head("GET /api/stream?query=room"))
        await until(lambda: web.watches)
    async with site.serving() as web:
        assert web.watches == []


async def test_streams_are_limited(web, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STREAMS", 1)
    async with watching(web, "room"):
        assert (await web.http.get("/api/stream?query=room")).status_code == 429
        assert (await web.post("m1", power=1)).status_code == 200
    await until(lambda: not web.watches)
    async with watching(web, "breaker") as stream:
        assert await take(stream, 1) == [("enter", "b1", True)]


async def test_a_stream_outlives_a_reload_unless_the_model_breaks_it(web):
    async with watching(web, "room.get(lux)") as broken, watching(web, "room.get(temp)") as whole:
        web.model.write_text(web.model.read_text().replace('lux = "number"\n', ""))
        assert (await web.http.post("/api/reload")).status_code == 200
        await web.post("hall", temp=3)
        assert await take(whole, 1) == [("value", "hall", 3)]
        [last] = [event async for event in broken]
        assert last["error"].startswith("the model was reloaded, and now a room has no attribute `lux`")
