# Our own blocks, from random weights and no labels. `evaluate` then probes them with the labels.
task: pretraining
credit: EuroSAT (Helber, Bischke, Dengel and Borth, 2019; MIT). Contains modified Copernicus Sentinel data.
data:
  chips: $GEOFORMER_DATA/imagery/eurosat_rgb/labels.csv
  resolution: 10
model: {objective: masked}
