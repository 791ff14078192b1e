"""`reactor test PATH... [--update]`"""

import argparse
from pathlib import Path

from reactor.base.errors import ReactorError
from reactor.replay.scenarios.display import failure_text, notes_text
from reactor.replay.scenarios.runner import Result, run_scenario
from reactor.replay.scenarios.search import SUFFIX, find_scenarios
from reactor.replay.scenarios.update import update_scenario


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        type=Path,
        default=[Path()],
        help=f"a {SUFFIX} file, or a folder to search at any depth (default: this folder)",
    )
    parser.add_argument(
        "--update", action="store_true", help="write the actual outputs into the scenarios that differ"
    )


def run(args: argparse.Namespace) -> int:
    paths = find_scenarios(args.paths)
    if not paths:
        places = ", ".join("this folder" if path == Path() else str(path) for path in args.paths)
        raise ReactorError(f"there is no {SUFFIX} file in {places}; `reactor init DIR` writes some")
    failed = 0
    differs = False
    for path in paths:
        result = run_scenario(path)
        if args.update and result.differences and result.error is None:
            result = _updated(result)
        if not result.passed:
            failed += 1
            differs |= result.error is None
            print(f"FAILED {path}\n{failure_text(result)}")
        if result.notes:
            print(notes_text(result))
        if not result.passed:
            print(flush=True)
    if differs:
        print("If what happened is right, `--update` writes it into the scenario.")
    print(f"{len(paths) - failed} passed, {failed} failed")
    return 1 if failed else 0


def _updated(result: Result) -> Result:
    try:
        updated = update_scenario(result)
    except ReactorError as error:
        result.error = error
        return result
    mismatches = [mismatch for difference in result.differences for mismatch in difference.mismatches]
    added = sum(mismatch.actual is not None for mismatch in mismatches)
    removed = sum(mismatch.expected is not None for mismatch in mismatches)
    print(f"updated {result.path}: {added} added, {removed} removed")
    return updated
