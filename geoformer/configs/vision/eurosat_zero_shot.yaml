# Land cover from class names and equal shares. Training reads no label.
task: zero_shot
credit: EuroSAT (Helber, Bischke, Dengel and Borth, 2019; MIT). Contains modified Copernicus Sentinel data.
data:
  chips: $GEOFORMER_DATA/imagery/eurosat_rgb/labels.csv
  resolution: 10
model:
  shares: equal
  classes:
    AnnualCrop: annual crop land
    Forest: forest
    HerbaceousVegetation: brushland or shrubland
    Highway: highway or road
    Industrial: industrial buildings or commercial buildings
    Pasture: pasture land
    PermanentCrop: permanent crop land
    Residential: residential buildings or homes or apartments
    River: river
    SeaLake: lake or sea
