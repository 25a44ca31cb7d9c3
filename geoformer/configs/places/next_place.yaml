# Where someone checks in next. Venues' categories are not read: in this data, having one gives away the future.
task: next_place
credit: Foursquare check-ins in New York (Yang, Zhang, Zheng and Yu, 2015), split as by Yang, Liu and Zhao (2022).
data:
  checkins: $GEOFORMER_DATA/places/new_york/foursquare_checkins.csv.gz
  venues: $GEOFORMER_DATA/places/new_york/foursquare_venues.csv
  timezone: America/New_York
