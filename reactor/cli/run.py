"""`reactor run`: the daemon, until it is told to stop."""

import argparse
import asyncio
import logging
import signal
from pathlib import Path

from reactor.base.errors import ReactorError
from reactor.base.secrets import redact
from reactor.cli.logs import start_logging
from reactor.daemon.daemon import Daemon
from reactor.links.registry import make_links

log = logging.getLogger("reactor")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("site", type=Path, metavar="SITE", help="the model file")
    add("--rules", type=Path, metavar="FILE", help="the rules file (default: the model's name with .rules)")
    add(
        "--state",
        type=Path,
        metavar="DIR",
        help="where state is kept (default: the model's name with .state)",
    )
    add(
        "--dry-run",
        action="store_true",
        help="send nothing, run no Python actuator, and leave the state as it is",
    )
    add("--log-format", choices=("text", "json"), help="default: text on a terminal, otherwise json")
    add("--log-level", choices=("debug", "info", "warning", "error"), default="info", help="default: info")


def run(args: argparse.Namespace) -> int:
    start_logging(args.log_format, args.log_level)
    try:
        asyncio.run(_run(args))
    except ReactorError as error:
        raise ReactorError(redact(str(error))) from None
    log.info("stopped")
    return 0


async def _run(args: argparse.Namespace) -> None:
    loop, asked_to_stop = asyncio.get_running_loop(), asyncio.Event()
    # Set before the slow part, so that an early signal neither kills the process nor is lost.
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, asked_to_stop.set)
    loop.add_signal_handler(signal.SIGHUP, lambda: None)
    state = args.state or args.site.with_suffix(".state")
    async with Daemon.open(
        args.site, state, rules=args.rules, make_links=make_links, dry_run=args.dry_run
    ) as daemon:
        loop.add_signal_handler(signal.SIGHUP, daemon.reload)
        stopping = asyncio.create_task(asked_to_stop.wait())
        stopping.add_done_callback(lambda _: daemon.stop())
        await daemon.until_stopped()
