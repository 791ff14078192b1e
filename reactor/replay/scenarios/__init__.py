"""Scenario files: timelines of inputs and expected outputs, run on virtual time."""
