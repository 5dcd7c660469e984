# Faster R-CNN R50-FPN on VOC07+12, scored on the VOC2007 test set.
#   cairn train configs/voc/faster_r50.yaml --set data.root=VOCdevkit --out runs/voc_faster_r50
data:
  train:
    - {annotations: VOC2007/Annotations, images: VOC2007/JPEGImages, list: VOC2007/ImageSets/Main/trainval.txt}
    - {annotations: VOC2012/Annotations, images: VOC2012/JPEGImages, list: VOC2012/ImageSets/Main/trainval.txt}
  val: {annotations: VOC2007/Annotations, images: VOC2007/JPEGImages, list: VOC2007/ImageSets/Main/test.txt}
input:
  short_side: [480, 512, 544, 576, 608, 640, 672, 704, 736, 768, 800]
model:
  backbone: {weights: "hf://timm/resnet50.tv_in1k"}
solver: {iterations: 18000, warmup: 100, decay_at: [12000, 16000]}
validate: {metric: voc.AP50_07}
