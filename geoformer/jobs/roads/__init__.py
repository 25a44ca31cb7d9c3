"""Routable networks from masks, and their scores."""
