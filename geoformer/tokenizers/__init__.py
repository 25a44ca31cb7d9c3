"""Modules that turn pixels or text into a TokenSet."""
