"""POIs, tracks, regions and flows."""
