"""Classes from their names alone."""
