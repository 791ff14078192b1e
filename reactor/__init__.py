"""Reactor: an event processor for homes and buildings."""
