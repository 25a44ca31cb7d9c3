"""Labelled imagery: chips with classes or captions, scenes with masks or polygons, and boxes."""
