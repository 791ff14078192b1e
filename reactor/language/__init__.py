"""SensorScript: tokens, syntax tree, parser and checker."""
