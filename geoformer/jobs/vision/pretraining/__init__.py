"""Learning from imagery that has no labels."""
