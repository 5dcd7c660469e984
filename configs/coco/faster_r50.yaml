# Faster R-CNN R50-FPN on COCO 2017, 1x: 90,000 iterations at batch 16.
#   cairn train configs/coco/faster_r50.yaml --set data.root=FOLDER --out runs/faster_r50
data:
  train: {annotations: annotations/instances_train2017.json, images: train2017}
  val: {annotations: annotations/instances_val2017.json, images: val2017}
  skip_empty: true
model:
  backbone: {weights: "hf://timm/resnet50.tv_in1k"}
