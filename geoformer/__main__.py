"""`python -m geoformer`."""

from geoformer.cli.main import run

run()
