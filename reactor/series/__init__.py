"""The algebra of regular series, after Widera: sequences of tuples, one every so many seconds."""

from reactor.series.intervals import SeriesError
from reactor.series.library import Series

__all__ = ["Series", "SeriesError"]
