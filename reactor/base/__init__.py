"""What every layer shares: limits, source text and errors."""
