"""Embeddings of areas from what is in them, learnt without labels."""
