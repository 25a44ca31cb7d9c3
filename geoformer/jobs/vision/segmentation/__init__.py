"""A class for each pixel, from one date or several."""
