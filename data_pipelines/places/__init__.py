"""POIs, tracks, check-ins, sensor readings and street photos, and the units that they are counted into."""
