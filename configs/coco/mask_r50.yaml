# Mask R-CNN R50-FPN on COCO 2017, 1x.
base: faster_r50.yaml
model:
  mask: {convs: 4, channels: 256}
