# DensePose R-CNN R50-FPN on DensePose-COCO, s1x: 130,000 iterations at batch 16, without flips.
base: faster_r50.yaml
data:
  train:
    - {annotations: annotations/densepose_train2014.json, images: train2014}
    - {annotations: annotations/densepose_valminusminival2014.json, images: val2014}
  val: {annotations: annotations/densepose_minival2014.json, images: val2014}
input: {flip: 0}
model:
  box: {legacy_align: true}
  densepose: {convs: 8, channels: 512}
solver: {iterations: 130000, lr: 0.01, decay_at: [100000, 120000]}
validate: {metric: densepose.part_accuracy}
