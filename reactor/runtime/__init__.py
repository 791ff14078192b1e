"""Nodes as actors, and the live reactor that feeds the engine."""
