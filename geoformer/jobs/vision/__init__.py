"""Models of users' own imagery: training, scoring and running them."""
