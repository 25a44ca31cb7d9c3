# Ten land covers from Sentinel-2 chips, by fine-tuning the first nine blocks of ViT-Tiny.
task: classification
credit: EuroSAT (Helber, Bischke, Dengel and Borth, 2019; MIT). Contains modified Copernicus Sentinel data.
data:
  chips: $GEOFORMER_DATA/imagery/eurosat_rgb/labels.csv
  resolution: 10
model: {depth: 9, size: 160, views: 4}
training: {epochs: 8, steps: 94, batch_size: 32}
