"""Imagery as users have it: files are found, opened as scenes, joined into mosaics and read in windows."""
