"""The model that finds road pixels and junctions in imagery."""
