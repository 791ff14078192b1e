"""Reads the names, values and signs of one line of a scenario."""

import json
import re

from reactor.base.errors import InputError, LoadError, Source, Span, mistake_at
from reactor.site.values import CLOCK, Value, parse_clock

_SPACE = re.compile(r"\s*(?:#.*)?")
_PLAIN_NAME = re.compile(r"[^\s!-/:-@\[-^`{-~]+")  # Anything but space and ASCII punctuation; `_` is fine.
_BARE_WORD = re.compile(r"[^\s,#()]+")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_QUOTED = {
    "'": re.compile(r"'((?:[^']|'')*+)'"),
    "`": re.compile(r"`((?:[^`]|``)*+)`"),
    '"': re.compile(r'"((?:[^"\\]|\\.)*+)"'),
}
_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
_COMMENT = re.compile(r"(?:^|\s)#")
_CONSTANTS: dict[str, Value] = {"true": True, "false": False, "null": None}
_NOT_FINITE = re.compile(r"[-+]?(?:nan|inf|infinity)", re.IGNORECASE)


class NotFinite(str):
    """The bare word `NaN` or `inf`: text where text fits, and otherwise a number that means unknown."""


class Words:
    """A cursor over one line. It always rests on the next word, past any space and comment."""

    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source, self.end = source, end
        self._text = source.text
        self._move(start)

    def _move(self, position: int) -> None:
        space = _SPACE.match(self._text, position, self.end)
        assert space is not None
        self._taken_to, self.at = position, space.end()

    @property
    def done(self) -> bool:
        return self.at >= self.end

    def since(self, start: int) -> Span:
        return Span(self.source, start, max(start, self._taken_to))

    def mistake(self, message: str) -> LoadError:
        """A mistake at the next word."""
        word = _BARE_WORD.match(self._text, self.at, self.end)
        start = self._taken_to if self.done else self.at
        return mistake_at(Span(self.source, start, word.end() if word else start + 1), message)

    def sees(self, *signs: str) -> bool:
        return self._text.startswith(signs, self.at, self.end)

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self._text, self.at, self.end)

    def take(self, sign: str) -> bool:
        if found := self.sees(sign):
            self._move(self.at + len(sign))
        return found

    def need(self, sign: str, hint: str) -> None:
        if not self.take(sign):
            raise self.mistake(f"expected `{sign}`{hint}")

    def finish(self, hint: str = "") -> None:
        if not self.done:
            raise self.mistake(f"expected the end of the line{hint}")

    def word(self) -> str:
        """The next run of characters, or `''` if there is none."""
        found = self.peek(_BARE_WORD)
        if found is None:
            return ""
        self._move(found.end())
        return found[0]

    def name(self, what: str) -> str:
        if self.sees("`"):
            return self._quoted()
        found = self.peek(_PLAIN_NAME)
        if found is None:
            hint = "; a name goes in backticks, not quotes" if self.sees("'", '"') else ""
            raise self.mistake(f"expected {what}{hint}")
        self._move(found.end())
        return found[0]

    def label(self) -> str | None:
        """Takes `NAME=`, if that is what comes."""
        taken_to = self._taken_to
        if self.sees("`") or self.peek(_PLAIN_NAME):
            name = self.name("a name")
            if self.take("="):
                return name
        self._move(taken_to)
        return None

    def value(self) -> Value:
        if self.sees(*_QUOTED):
            return self._quoted()
        if self.sees(*_CURLY_QUOTES):
            raise self.mistake("this is a curly quote; text goes in straight ones, as in 'away'")
        start = self.at
        word = self.word()
        if not word:
            raise self.mistake("expected a value, such as 5, true, null, 12:00 or 'some text'")
        if "=" in word:
            raise mistake_at(self.since(start), "expected a value; text that holds `=` goes in quotes")
        if word in _CONSTANTS:
            return _CONSTANTS[word]
        if _NUMBER.fullmatch(word):
            return float(word)
        if CLOCK.fullmatch(word):
            try:
                return parse_clock(word)
            except InputError as error:
                raise mistake_at(self.since(start), str(error)) from None
        return NotFinite(word) if _NOT_FINITE.fullmatch(word) else word

    def rest(self) -> str:
        """The rest of the line as it stands, up to a `#` that follows a space."""
        text = _COMMENT.split(self._text[self.at : self.end], maxsplit=1)[0].rstrip()
        if text:
            self._move(self.at + len(text))
        return text

    def file(self) -> str:
        """One of several paths, which has quotes if it has a space or a comma."""
        if self.sees(*_QUOTED):
            return self._quoted()
        if not self.peek(_BARE_WORD):
            raise self.mistake("expected the path of a file")
        return self.word()

    def path(self) -> str:
        if not self.sees("'", "`", '"'):
            return self.rest()
        text = self._quoted()
        self.finish()
        return text

    def _quoted(self) -> str:
        quote = self._text[self.at]
        found = self.peek(_QUOTED[quote])
        if found is None:
            raise self.mistake(f"this {quote} is not closed on its line")
        try:
            text: str = json.loads(found[0]) if quote == '"' else found[1].replace(quote * 2, quote)
        except ValueError:
            raise self.mistake("text in double quotes takes JSON's escapes; or use single quotes") from None
        self._move(found.end())
        return text
