"""The pytest plug-in. Every pytest run imports this package, so it imports nothing itself."""
