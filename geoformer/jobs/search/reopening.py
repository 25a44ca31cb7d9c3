"""The imagery behind an index, opened again to be shown."""

from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.opening import open_scenes
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.index_store import SceneRecord


def reopen(members: list[SceneRecord]) -> Mosaic | None:
    """The scenes of one mosaic, or None if their files have gone."""
    scenes, _ = open_scenes([file for record in members for file in record.files], ReadOptions(**members[0].options))
    return Mosaic.of(scenes) if scenes and all(scene.colour for scene in scenes) else None
