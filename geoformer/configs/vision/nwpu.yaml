# Grounding on sentences that are generated from object boxes.
task: grounding
credit: NWPU VHR-10 (Cheng, Han, Zhou and Guo, 2014), for research only; Vaihingen imagery by DGPF.
data:
  boxes: $GEOFORMER_DATA/imagery/nwpu_vhr10/boxes.jsonl
