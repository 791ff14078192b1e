"""Random queries over the one-field sources a, b and c, and the two-field source d."""

from fractions import Fraction

from reactor.base.errors import LoadError, Source, Span
from reactor.series import compiler
from reactor.series.parser import parse_queries
from reactor.series.schemas import Field


def planned(text, intervals, lengths=None):
    """A source's key is its place in `intervals`."""

    def find(named):
        fields = ("x", "y") if named.name == "d" else (named.name,)
        key = list(intervals).index(named.name)
        schema = tuple(Field(field, "number", (named.name,)) for field in fields)
        return compiler.source(key, Fraction(intervals[named.name]), schema, lengths[key] if lengths else 0)

    return compiler.compile_query(parse_queries(Span(Source("<query>", text), 0, len(text)))[-1], find)


def random_query(rng, intervals, *, filters=True, depth=4):
    def stream(depth):
        if depth == 0:
            return rng.choice(list(intervals))
        while True:
            text = applied(stream(depth - 1), stream(rng.randrange(depth)))
            try:
                planned(f"SELECT * FROM {text}", intervals)
            except LoadError:
                continue
            return text

    def applied(left, right):
        one, other = (planned(f"SELECT * FROM {side}", intervals).plan.interval for side in (left, right))
        k, i = (one / other).as_integer_ratio()
        sign = rng.choice((1, -1)) * (i + k < 12)
        interval = rng.choice((one, other, one * 3 / 2, one * 2))
        return rng.choice(
            (
                f"({left} + {right})",
                f"({left} + {right} - {interval})",
                f"({left} - {interval})",
                f"({left} # {right})",
                f"({left} # {right} & {other})",
                f"({left} # {right} % {one})",
                f"({left} > {sign * i} # {right} > {sign * k})",
                f"({left} {rng.choice('&%')} {interval})",
                f"({left} @ ({rng.randint(1, 4)}, {rng.randint(1, 4)}))",
                f"({left} > {rng.randint(-3, 3)})",
                f"({left} > {rng.randint(-3, 3)} > {rng.randint(-3, 3)})",
                f"(SELECT count(*) AS n, sum(*) AS s FROM {left} @ ({rng.randint(1, 6)}, {rng.randint(1, 3)}))",
                f"({query(left)})",
                f"({query(f'{left} + {right}')})",
            )
        )

    def query(source):
        width = len(planned(f"SELECT * FROM {source}", intervals).schema)

        def field():
            return f"f[{rng.randrange(width)}]"

        def value():
            return rng.choice(
                (field(), field(), f"{field()} * 2 - {field()}", f"count({field()})", "max(f)", "1")
            )

        def test():
            return rng.choice(
                (f"{value()} > 1", f"{field()} != 3 AND {field()} < 8", f"NOT known({field()})")
            )

        items = ", ".join(f"{value()} AS v{n}" for n in range(rng.randint(1, 2)))
        ending = f" FILTER BY {test()}{rng.choice(('', ', 2'))}" if filters and rng.random() < 0.5 else ""
        return f"SELECT {items} FROM (SELECT * AS f FROM {source}){ending}"

    text = stream(rng.randint(1, depth))
    return query(text) if rng.random() < 0.7 else f"SELECT * FROM {text}"
