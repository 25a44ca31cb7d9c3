# The bundled road-topology. docs/training.md describes every setting.
task: road_topology
credit: >-
  Trained on the Massachusetts Roads Dataset (Volodymyr Mnih, University of Toronto, 2013; imagery by MassGIS),
  on the streets of Athens and Chicago as extracted by Ahmed, Karagiorgou, Pfoser and Wenk (2015), and on the City
  of Cambridge's street centre lines (PDDL 1.0). All but the last are (c) OpenStreetMap contributors, ODbL.

data:
  layouts:
    - $GEOFORMER_DATA/roads/massachusetts/labels_only
    - $GEOFORMER_DATA/roads/networks
  exclude:  # Cambridge overlaps a test tile
    - $GEOFORMER_DATA/roads/massachusetts/test/*_label.tif
    - $GEOFORMER_DATA/roads/massachusetts/val/*_label.tif
  layout_rounds: 2
  finder: road-finder
  image_rounds: 3
  train:
    images: $GEOFORMER_DATA/roads/massachusetts/train/*_image.tif
    labels: $GEOFORMER_DATA/roads/massachusetts/train/*_label.tif
  val:
    images: $GEOFORMER_DATA/roads/massachusetts/val/*_image.tif
    masks: $GEOFORMER_DATA/roads/massachusetts/val/*_unet.tif
    labels: $GEOFORMER_DATA/roads/massachusetts/val/*_label.tif
  test:
    images: $GEOFORMER_DATA/roads/massachusetts/test/*_image.tif
    masks: $GEOFORMER_DATA/roads/massachusetts/test/*_unet.tif
    labels: $GEOFORMER_DATA/roads/massachusetts/test/*_label.tif
  resolution: 1  # metres a pixel, for the tiles that have no CRS

model:
  width: 64
  blocks:
    - {mixer: self, position: alibi, scales: [10, 200]}
    - {mixer: deformable}
    - {mixer: self, position: rope, scales: [10, 200]}
    - {mixer: self, position: alibi, scales: [10, 200]}

training:
  epochs: 4
  steps: 1000
  batch_size: 64
  learning_rate: 2.0e-3
