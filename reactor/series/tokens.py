"""Cuts a query into tokens."""

import re
from dataclasses import dataclass

from reactor.base.errors import Span, mistake_at

KEYWORDS = ("SELECT", "STREAM", "FROM", "FILTER", "BY", "AS", "AND", "OR", "NOT", "TRUE", "FALSE")

_TOKEN = re.compile(
    r"""(?P<skip>\s+|--(?:\s.*|$))
    | (?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:\w+(?:\.[0-9]+\w+)*)?)
    | (?P<name>\w+)
    | (?P<text>'(?:[^'\n]|'')*+')
    | (?P<quoted>`(?:[^`\n]|``)++`)
    | (?P<foreign>==|&&|\|\||=>|=<)
    | (?P<sign><>|[<>!]=|[-+*/=<>!&|%@\#;,.()\[\]])""",
    re.VERBOSE,
)
_SAME_AS = {"AND": "&", "OR": "|", "NOT": "!", "<>": "!="}
_INSTEAD = {"==": "=", "&&": "&", "||": "|", "=>": ">=", "=<": "<=", "\u2212": "-", "\u2013": "-"}
_LONE_OPERAND = re.compile(r"\#\s*(?:[\w.]+|\(.*\))\s*")


@dataclass(frozen=True, slots=True)
class Token:
    """`kind` is `name`, `number`, `text` or `end`, or else the sign or keyword itself."""

    kind: str
    span: Span
    value: str = ""


def tokenize(span: Span) -> list[Token]:
    """`#` is the interlace within FROM, and starts a comment elsewhere and at the start of a line."""
    text, at = span.source.text, span.start
    tokens: list[Token] = []
    in_from = [False]
    while at < span.end:
        match = _TOKEN.match(text, at, span.end)
        if match is None or match.lastgroup == "foreign":
            stray = Span(span.source, at, match.end() if match else at + 1)
            raise mistake_at(stray, _stray(stray.text))
        end = match.end()
        # `\w` leaves out the combining marks that many scripts spell their words with.
        while match.lastgroup == "name" and end < span.end and f"a{text[end]}".isidentifier():
            end += 1
        here = Span(span.source, at, end)
        if here.text == "#" and (comment := _comment(here, span.end, in_from[-1])):
            end = comment.end
        elif match.lastgroup != "skip":
            tokens.append(token := _token(str(match.lastgroup), here))
            if token.kind == "(":
                in_from.append(in_from[-1])
            elif token.kind == ")" and len(in_from) > 1:
                in_from.pop()
            elif token.kind in ("SELECT", "FROM", "FILTER", ";"):
                in_from[-1] = token.kind == "FROM"
        at = end
    last = tokens[-1].span.end if tokens else span.start
    return [*tokens, Token("end", Span(span.source, last, last))]


def _comment(sign: Span, limit: int, in_from: bool) -> Span | None:
    text = sign.source.text
    line_end = text.find("\n", sign.start, limit)
    comment = Span(sign.source, sign.start, limit if line_end < 0 else line_end)
    before = text[sign.start - sign.column + 1 : sign.start]
    if in_from and before.strip():
        return None
    if in_from and before and _LONE_OPERAND.fullmatch(comment.text):
        raise mistake_at(
            comment,
            "this may be a comment or an interlace; start a comment with `--`, or move the `#` up a line",
        )
    return comment


def _token(group: str, span: Span) -> Token:
    text = span.text
    if group == "text":
        return Token("text", span, text[1:-1].replace("''", "'"))
    if group == "quoted":
        return Token("name", span, text[1:-1].replace("``", "`"))
    if group == "sign" or text.upper() in KEYWORDS:
        return Token(_SAME_AS.get(text.upper(), text.upper()), span)
    return Token(group, span, text)


def _stray(text: str) -> str:
    if text in _INSTEAD:
        return f"write `{_INSTEAD[text]}` instead of `{text}`"
    if text in "'`":
        return f"this {text} is not closed on its line"
    if text in '"\u2018\u2019\u201c\u201d':
        return "text goes in straight single quotes, and an unusual name in backticks"
    shown = f"`{text}`" if text.isprintable() else f"the character U+{ord(text):04X}"
    return f"{shown} means nothing in a query; if it is part of a name, put the name in backticks"


def quoted(name: str) -> str:
    """A name as a query writes it."""
    return name if name.isidentifier() and name.upper() not in KEYWORDS else f"`{name.replace('`', '``')}`"
