# CLIP tuned on aerial images with five captions each. The result is a --model for index.
task: alignment
credit: UC Merced Land Use (Yang and Newsam, 2010) with the captions of Qu, Li, Tao and Lu (2016), for research.
data:
  chips: $GEOFORMER_DATA/imagery/ucm_captions/captions.jsonl
  resolution: 0.3
