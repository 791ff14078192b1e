"""Connections to real devices."""
