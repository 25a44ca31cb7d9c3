"""One package for each thing that users come to do."""
