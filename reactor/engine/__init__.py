"""The synchronous core: it is told the time and the inputs, and returns what the rules report."""
