# Pangu-Weather's size, on WeatherBench 2's public ERA5 at 0.25 degrees. It needs a large GPU, and weeks.
task: weather
credit: >-
  Trained on ERA5 (Hersbach and others, 2020; CC BY 4.0), by way of WeatherBench 2 (Rasp and others, 2024). Contains
  modified Copernicus Climate Change Service information.

data:
  files: https://storage.googleapis.com/weatherbench2/datasets/era5/1959-2023_01_10-wb13-6h-1440x721_with_derived_variables.zarr
  variables:
    - geopotential
    - specific_humidity
    - temperature
    - u_component_of_wind
    - v_component_of_wind
    - mean_sea_level_pressure
    - 10m_u_component_of_wind
    - 10m_v_component_of_wind
    - 2m_temperature
  levels: [50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000]
  statics: [geopotential_at_surface, land_sea_mask, soil_type]
  train: 1979..2017
  val: 2019
  test: 2020
  chain: 2

model:
  steps: [6, 24]
  history: 1
  patch: [2, 4, 4]
  window: [2, 6, 12]
  depths: [2, 6, 6, 2]
  widths: [192, 384]
  heads: [6, 12]
  drop_path: 0.1
  checkpointing: true

training:
  epochs: 100
  steps: 5000
  batch_size: 1
  learning_rate: 3.0e-4
  weight_decay: 0.1
  sharded: true  # with --devices, or under torchrun
