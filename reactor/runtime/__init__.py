"""Runs the engine on an event loop, with every node an actor."""
