"""Road and river networks: from lines or pixels to graphs, and back to files."""
