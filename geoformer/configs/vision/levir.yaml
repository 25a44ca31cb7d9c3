# New buildings between two dates. Three training pairs show that it learns, and are too few for a score.
task: segmentation
credit: LEVIR-CD (Hao Chen and Zhenwei Shi, 2020), for academic use only.
data:
  train:
    dates: [$GEOFORMER_DATA/imagery/levir_cd/A/train_*, $GEOFORMER_DATA/imagery/levir_cd/B/train_*]
    labels: $GEOFORMER_DATA/imagery/levir_cd/label/train_*
  val:
    dates: [$GEOFORMER_DATA/imagery/levir_cd/A/val_*, $GEOFORMER_DATA/imagery/levir_cd/B/val_*]
    labels: $GEOFORMER_DATA/imagery/levir_cd/label/val_*
  test:
    dates: [$GEOFORMER_DATA/imagery/levir_cd/A/test_*, $GEOFORMER_DATA/imagery/levir_cd/B/test_*]
    labels: $GEOFORMER_DATA/imagery/levir_cd/label/test_*
  classes: {0: unchanged, 255: changed}
  resolution: 0.5
model: {depth: 6, size: 128}
training: {epochs: 4, steps: 50}
