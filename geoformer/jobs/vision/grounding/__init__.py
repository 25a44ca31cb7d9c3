"""The box that a sentence refers to."""
