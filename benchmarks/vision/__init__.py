"""Benchmarks of training and running models on imagery."""
