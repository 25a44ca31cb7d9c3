"""An index on the map: its imagery, and its answers."""

import json
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import geopandas as gpd
import numpy as np
import pyarrow.compute as pc
import shapely
from pydantic import Field

from data_pipelines.area import Area
from data_pipelines.geodesy import WGS84
from data_pipelines.grid import Grid
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.stretch import Stretch
from data_pipelines.index_layers import read_layers
from data_pipelines.index_store import IndexStore, SceneRecord
from geoformer.jobs.search.plan import stretch_of
from geoformer.jobs.search.reopening import reopen
from geoformer.jobs.search.searching import as_hits, prepare
from geoformer.jobs.search.terms import as_examples, sentence
from geoformer.viewer.features import Features
from geoformer.viewer.imagery import Imagery, Sheet
from geoformer.viewer.layers import View, around, data_url, shareable

type Place = tuple[Annotated[float, Field(ge=-540, le=540)], Annotated[float, Field(ge=-90, le=90)]]

THUMBNAIL = 192
_HEAT_TILES, _MOST_POINTS = 500, 200_000


@dataclass(frozen=True)
class Question:
    text: Annotated[str, Field(max_length=2000)] = ""
    like: Annotated[list[Place], Field(max_length=100)] = field(default_factory=list)
    unlike: Annotated[list[Place], Field(max_length=100)] = field(default_factory=list)
    area: Annotated[list[Place], Field(min_length=3, max_length=1000)] | None = None
    k: Annotated[int, Field(ge=1, le=200)] = 12


class Index(Imagery):
    kind = "index"

    def __init__(self, path: Path) -> None:
        self.store = IndexStore.open(path).warn_if_unfinished()
        self._searching, members = threading.Lock(), defaultdict(list)
        for record in self.store.scenes().values():
            members[record.mosaic].append(record)
        sheets = [Sheet(Grid.from_json(each[0].grid), partial(_opened, each)) for each in members.values()]
        super().__init__(path.resolve().name, sheets)
        ranges = ([pc.min_max(layer.rows[name]).as_py() for name in ("lon", "lat")] for layer in read_layers(path))
        points = [(lon["min"], lat["min"], lon["max"], lat["max"]) for lon, lat in ranges]
        self.bounds = around([*self.parts(), *points] or [self.bounds])

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"tiles": len(self.store)}

    @cached_property
    def shapes(self) -> bytes:
        """Its POIs and photos, or a sample of very many, for a map that has no imagery to show."""
        places = [np.c_[layer.column("lon"), layer.column("lat")] for layer in read_layers(self.store.path)]
        points = np.concatenate([np.empty((0, 2)), *places])
        sample = shapely.points(points[:: len(points) // _MOST_POINTS + 1])
        return Features(self.store.path, gpd.GeoDataFrame(geometry=sample, crs=WGS84)).shapes

    def search(self, question: Question) -> dict[str, Any]:
        """The hits as GeoJSON, and the `heat`: the longitude, latitude, side and score of the best tiles."""
        wanted = as_examples(list(question.like))
        wanted = [sentence(question.text), *wanted] if question.text.strip() or not wanted else wanted
        area = Area.parse(shapely.Polygon(question.area)) if question.area else None
        with self._searching:
            run = prepare(self.store, wanted, as_examples(list(question.unlike)), area)
            hits = shareable(as_hits(run.best(question.k)))
            heat = run.strongest(_HEAT_TILES)
        spots = np.column_stack([heat[name] for name in ("lon", "lat", "size", "score")]).round(6)
        return {
            "match": bool(hits["match"].any()),
            "hits": json.loads(hits.to_json(show_bbox=True, drop_id=True)),
            "heat": spots.tolist(),
        }

    def snapshot(self, queries: Sequence[str]) -> dict[str, Any]:
        answers = {text: self.search(Question(text)) for text in queries}
        for hit in (hit for answer in answers.values() for hit in answer["hits"]["features"] if self.sheets):
            hit["thumbnail"] = data_url(self.draw(View.over(hit["bbox"], THUMBNAIL)))
        points = {} if len(self.store) else {"shapes": json.loads(self.shapes)}
        return super().snapshot(queries) | {"searches": answers} | points


def _opened(members: list[SceneRecord]) -> tuple[Mosaic, Stretch | None] | None:
    return (mosaic, stretch_of(members[0])) if (mosaic := reopen(members)) else None
