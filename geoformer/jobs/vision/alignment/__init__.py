"""Tuning CLIP so that images lie near their captions."""
