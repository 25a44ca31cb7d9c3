# Road pixels from aerial colour at 1 m.
task: segmentation
credit: Massachusetts Roads Dataset (Volodymyr Mnih, 2013); imagery MassGIS; labels (c) OpenStreetMap contributors (ODbL).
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
  classes: {0: other, 1: road}
  resolution: 1
model: {depth: 6, backbone_rate: 0.3}
training: {epochs: 12, steps: 150}
