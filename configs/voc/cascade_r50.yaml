# Cascade R-CNN R50-FPN on VOC07+12.
base: faster_r50.yaml
model:
  rpn: {post_nms: 2000}
  box: {stage_ious: [0.5, 0.6, 0.7]}
