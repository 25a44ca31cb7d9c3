# A simulated atmosphere on 13 levels: python -m benchmarks.weather.held_suarez held_suarez.nc
task: weather
credit: Trained on a simulated Held-Suarez atmosphere from the dinosaur package, and on no observed weather.

data:
  files: held_suarez.nc
  train: 2001
  val: 2002-01
  test: 2002-02..2002-04
  chain: 2
  leads: [24h]

model:
  steps: [24]
  history: 1
  patch: [2, 4, 4]
  overlap: 1
  window: [2, 4, 4]
  depths: [2, 1, 1, 2]
  widths: [128, 128]
  heads: [4, 4]
  expansion: 2

training:
  epochs: 8
  steps: 400
  batch_size: 2
  learning_rate: 4.0e-3
