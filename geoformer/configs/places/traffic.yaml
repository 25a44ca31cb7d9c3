# Motorway speeds in Los Angeles, an hour ahead.
task: flow
credit: Los-loop (Li and others, 2018; Zhao and others, 2019).
data:
  readings: $GEOFORMER_DATA/places/traffic/los_loop_speed.csv.gz
  sensors: $GEOFORMER_DATA/places/traffic/los_loop_sensors.csv
  adjacency: $GEOFORMER_DATA/places/traffic/los_loop_adjacency.csv
