# A template for your own data. Copy it, set the paths, and run: cairn train finetune.yaml --out runs/mine
# docs/configuration.md describes every key.
data:
  # root: /data/mine            # the paths below start here; by default, in this file's folder
  train:
    annotations: train.json     # a COCO JSON file, or a folder of VOC XML files
    images: images
    # list: train.txt           # only these images, one a line
  val:                          # null to train without scoring
    annotations: val.json
    images: images
  # classes: [cat, dog]         # default: every class in the annotations

input:
  flip: 0.5                     # 0 where left and right differ, as in text or traffic signs

model:
  backbone: {weights: "hf://timm/resnet50.tv_in1k"}   # ImageNet weights, downloaded once
  # weights: runs/coco/model.safetensors              # or start from a whole detector
  # mask: {convs: 4, channels: 256}                   # Mask R-CNN; the annotations need masks
  # box: {stage_ious: [0.5, 0.6, 0.7]}                # Cascade R-CNN, usually with the next line
  # rpn: {post_nms: 2000}
  # detections: {limit: 300}                          # for images with over 100 objects

solver:
  batch: 4                      # the learning rate follows the batch
  epochs: 12                    # a few hundred images need more, such as 50
  # accumulate: 2               # runs each batch in two parts, in less memory
