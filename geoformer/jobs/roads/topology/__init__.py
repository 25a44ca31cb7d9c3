"""The model that decides where a dead end leads."""
