# A small Faster R-CNN that trains from scratch on a CPU. The paths are those of a VOC folder, such as BCCD's.
#   cairn train configs/small.yaml --set data.root=FOLDER --out runs/small
data:
  train: {annotations: Annotations, images: JPEGImages, list: ImageSets/Main/trainval.txt}
  val: {annotations: Annotations, images: JPEGImages, list: ImageSets/Main/test.txt}
input: {short_side: 288, test_short_side: 288}
model:
  backbone: {depth: 18, norm: group, freeze: 0}
  fpn: {channels: 64}
  rpn: {anchor_sizes: [16, 32, 64, 128, 256], pre_nms: 1000, post_nms: 500, test_pre_nms: 1000, test_post_nms: 500}
  box: {samples: 128, hidden: 256}
solver: {batch: 2, iterations: 800, lr: 0.01, warmup: 100, decay_at: [640]}
