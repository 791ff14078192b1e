"""Cuts a rules file into rules. Each is parsed when it is loaded, so all mistakes come out together."""

from dataclasses import dataclass
from pathlib import Path

from reactor.base.errors import Source, Span
from reactor.base.files import read_source


@dataclass(frozen=True)
class RuleText:
    """`NAME = QUERY` as written or, when `name` is given, the query alone."""

    span: Span
    name: str | None = None


def rule_text(name: str, query: str) -> RuleText:
    """A rule that comes from a program instead of a file."""
    return RuleText(Span(Source(f"<{name}>", query), 0, len(query)), name)


def split_rules(source: Source) -> list[RuleText]:
    """A rule runs from an unindented line through the indented lines that follow it."""
    extents: list[list[int]] = []
    start = 0
    for line in source.text.split("\n"):
        content = line.lstrip()
        if content and not content.startswith("#"):
            if extents and content != line:
                extents[-1][1] = start + len(line)
            else:
                extents.append([start, start + len(line)])
        start += len(line) + 1
    return [RuleText(Span(source, first, last)) for first, last in extents]


def read_rules(path: Path) -> list[RuleText]:
    return split_rules(read_source(path))


def site_rules(model_path: Path, rules_path: Path | None = None) -> list[RuleText]:
    """The rules in `rules_path`, or else those in the `.rules` file with the model's stem, if it exists."""
    if rules_path is not None:
        return read_rules(rules_path)
    beside = model_path.with_suffix(".rules")
    return read_rules(beside) if beside.exists() else []
