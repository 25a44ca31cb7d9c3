"""Model files, and the fastest way to run a model on this machine."""
