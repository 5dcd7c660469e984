# Keypoint R-CNN R50-FPN on COCO 2017, 1x.
base: faster_r50.yaml
data:
  train: {annotations: annotations/person_keypoints_train2017.json, images: train2017}
  val: {annotations: annotations/person_keypoints_val2017.json, images: val2017}
model:
  rpn: {post_nms: 1500}
  box: {smooth_l1: 0.5}
  keypoints:
    convs: 8
    channels: 512
    names: [nose, left_eye, right_eye, left_ear, right_ear, left_shoulder, right_shoulder, left_elbow, right_elbow,
            left_wrist, right_wrist, left_hip, right_hip, left_knee, right_knee, left_ankle, right_ankle]
validate: {metric: keypoints.AP}
