"""The Transformer block and its parts."""
