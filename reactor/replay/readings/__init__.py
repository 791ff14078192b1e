"""Recorded readings: `recording` turns files into steps in time order, and `playback` runs them."""
