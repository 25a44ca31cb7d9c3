# Daily sea level pressure on a regional grid. docs/weather.md describes every setting.
task: weather
credit: Trained on NCEP/NCAR Reanalysis 1 (Kalnay and others, 1996), provided by NOAA PSL, Boulder, Colorado, USA.

data:
  files: $GEOFORMER_DATA/weather/series/ncep_natlantic_2p5deg_daily_2001-2009.nc
  train: 2001..2007
  val: 2008
  test: 2009
  symmetries: [reverse]
  jitter: 0.1
  chain_share: 0.3
  leads: [1d, 2d, 3d, 5d]

model:
  steps: [24]
  history: 3
  patch: [1, 2, 2]
  overlap: 1
  window: [1, 4, 6]
  widths: [64, 64]
  heads: [4, 4]
  expansion: 2
  drop_path: 0.1

training:
  epochs: 8
  steps: 250
  batch_size: 16
  learning_rate: 3.0e-3
  weight_decay: 0.2
