"""Benchmarks of weather models."""
