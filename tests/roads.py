"""Small road layouts, drawn in pixels."""

import numpy as np
import shapely
from rasterio.features import rasterize

# A street that splits and rejoins, a crossing street, a cul-de-sac with a loop, and a lone ring road.
TOWN = [
    shapely.LineString([(0, 100), (400, 100)]),
    shapely.LineString([(200, 100), (220, 50), (300, 50), (320, 100)]),
    shapely.LineString([(100, 0), (100, 300)]),
    shapely.LineString([(100, 200), (180, 200)]),
    shapely.Point(200, 200).buffer(20).exterior,
    shapely.Point(330, 220).buffer(40).exterior,
]


def draw(lines=TOWN, width=7, shape=(300, 400)):
    """uint8 [1, H, W] of 0 and 1."""
    return rasterize([line.buffer(width / 2) for line in lines], shape, dtype=np.uint8)[None]
