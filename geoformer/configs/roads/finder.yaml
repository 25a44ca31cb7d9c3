# The bundled road-finder, by the commands in geoformer/models/README.md. docs/training.md describes every setting.
task: road_finder
credit: >-
  Trained on the Massachusetts Roads Dataset (Volodymyr Mnih, Machine Learning for Aerial Image Labeling,
  University of Toronto, 2013). Imagery by MassGIS; labels (c) OpenStreetMap contributors, ODbL.

data:
  train:
    images: $GEOFORMER_DATA/roads/massachusetts/train/*_image.tif
    labels: $GEOFORMER_DATA/roads/massachusetts/train/*_label.tif
  val:
    images: $GEOFORMER_DATA/roads/massachusetts/val/*_image.tif
    labels: $GEOFORMER_DATA/roads/massachusetts/val/*_label.tif
  test:
    images: $GEOFORMER_DATA/roads/massachusetts/test/*_image.tif
    labels: $GEOFORMER_DATA/roads/massachusetts/test/*_label.tif
  resolution: 1  # metres a pixel, for the tiles that have no CRS

model:
  backbone: resnet18.tv_in1k
  resolution: 1
  width: 192
  blocks:
    - {mixer: window, position: rope, heads: 6}
    - {mixer: shifted_window, position: rope, heads: 6}
    - {mixer: deformable, heads: 6}
    - {mixer: window, position: rope, heads: 6}

training:
  epochs: 6
  steps: 250
  batch_size: 8
  learning_rate: 8.0e-4
