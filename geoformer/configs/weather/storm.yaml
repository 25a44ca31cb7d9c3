# The bundled weather-storm, which the demo runs.
task: weather
credit: Trained on the storm sample of NCAR Graphics, (c) University Corporation for Atmospheric Research.

data:
  files: $SAMPLES/storm.nc
  train: 1996-01-05..1996-01-16
  val: 1996-01-17
  test: 1996-01-18..1996-01-20
  symmetries: [reverse]
  jitter: 0.2
  chain_share: 0.3
  leads: [6h, 12h, 24h]

model:
  steps: [6]
  patch: [1, 2, 2]
  overlap: 2
  window: [1, 4, 4]
  depths: [2, 0, 0, 1]
  widths: [32, 32]
  heads: [4, 4]
  expansion: 2
  drop_path: 0.2

training:
  epochs: 4
  steps: 100
  learning_rate: 3.0e-3
  weight_decay: 0.3
