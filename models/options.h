#pragma once

#include <optional>
#include <vector>

#include "ops/nn/image.h"

namespace cairn {

enum class Norm { frozen_bn, group };

struct BackboneOptions {
  int depth = 50;  // 18, 34, 50, 101 or 152
  Norm norm = Norm::frozen_bn;
  int freeze = 2;  // 0 nothing, 1 the stem, 2 also res2, up to 5
  bool stride_in_1x1 = false;
};

struct FpnOptions {
  int channels = 256;
};

struct RpnOptions {
  std::vector<double> anchor_sizes{32, 64, 128, 256, 512};  // one for each level
  std::vector<double> aspect_ratios{0.5, 1, 2};             // up to 16
  int samples = 256;
  double positive_fraction = 0.5;
  int pre_nms = 2000;   // of each level
  int post_nms = 1000;  // of each image
  int test_pre_nms = 1000;
  int test_post_nms = 1000;
};

struct BoxOptions {
  std::vector<double> stage_ious{0.5};  // more than one is Cascade R-CNN
  int samples = 512;
  double positive_fraction = 0.25;
  int hidden = 1024;
  double smooth_l1 = 0;       // the error below which the box loss is quadratic
  bool legacy_align = false;  // see RoiAlignOptions
};

struct MaskOptions {
  int convs = 4;
  int channels = 256;
};

struct KeypointOptions {
  int convs = 8;
  int channels = 512;
  int count = 0;  // of one object
};

struct DensePoseOptions {
  int convs = 8;
  int channels = 512;
};

struct DetectionOptions {
  double min_score = 0.05;
  double nms = 0.5;
  int limit = 100;
};

struct ModelOptions {
  int classes = 0;
  DType storage = DType::f32;  // of activations: f32 or bf16
  PixelStatistics pixels;
  BackboneOptions backbone;
  FpnOptions fpn;
  RpnOptions rpn;
  BoxOptions box;
  std::optional<MaskOptions> mask;
  std::optional<KeypointOptions> keypoints;
  std::optional<DensePoseOptions> densepose;
  DetectionOptions detections;
};

}  // namespace cairn
