"""Actor-critics that learn from replay."""
