"""A site that runs for years: durable state, commands that are seen through, and reloading."""
