"""Drives the engine from scenario files and readings files."""
