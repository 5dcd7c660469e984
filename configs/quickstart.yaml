# A tiny Cascade Mask R-CNN for the generated shapes of `cairn sample`. It learns them in a minute on a CPU.
data:
  train: {annotations: train.json, images: images}
  val: {annotations: val.json, images: images}
input: {short_side: 128, test_short_side: 128, max_side: 160}
model:
  backbone: {depth: 18, norm: group, freeze: 0}
  fpn: {channels: 64}
  rpn: {anchor_sizes: [32, 48, 64, 96, 128], pre_nms: 300, post_nms: 100, test_pre_nms: 300, test_post_nms: 50}
  box: {stage_ious: [0.5, 0.6, 0.7], samples: 48, hidden: 128}
  mask: {convs: 2, channels: 32}
solver: {batch: 4, iterations: 800, lr: 0.01, warmup: 100}
validate: {every: 200}
