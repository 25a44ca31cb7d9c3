"""Gridded weather: from the files that users bring to fields on one grid, and from forecasts to files."""
