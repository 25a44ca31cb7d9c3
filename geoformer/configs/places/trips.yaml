# The next square of 200 m on a taxi's way. The model's embeddings find similar trips.
task: next_place
credit: Porto taxi trips (Moreira-Matias and others, ECML/PKDD 2015; CC BY 4.0).
data:
  tracks: $GEOFORMER_DATA/places/trajectories/porto_taxi.csv
  timezone: Europe/Lisbon
model: {dropout: 0.1, history: 32}
training: {epochs: 8}
