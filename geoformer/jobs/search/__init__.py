"""Find places by a sentence or an example."""
