"""What places are for and how people move: regions, next places and flows."""
