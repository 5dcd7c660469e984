#include "models/heads/densepose.h"

#include <algorithm>

#include <fmt/core.h>

#include "ops/detection/roi_align.h"
#include "ops/detection/rows.h"
#include "ops/loss/losses.h"
#include "ops/loss/partial_softmax.h"
#include "ops/nn/bilinear.h"
#include "ops/nn/pointwise.h"

namespace cairn {
namespace {

// Takes a level to the size of p3 if it is smaller, with a convolution before and after each doubling.
Tensor scale_branch(const Scope& scope, Tensor x, int level) {
  for (int step = 0; step < std::max(level, 1); ++step) {
    if (step > 0) x = upsample_bilinear(scope / std::to_string(2 * step - 1), x);
    x = relu(scope, conv_layer(scope / std::to_string(2 * step), x, {x[3], 3}, Fill::he));
  }
  return x;
}

// Merges all levels into one map of the size of p2. The last doubling is linear, so the upper branches share it.
Tensor merge_levels(const Scope& scope, const Pyramid& features) {
  const Tensor fine = scale_branch(scope / "p2", features[0], 0);
  Tensor coarse;
  for (int level = 1; level < std::ssize(features); ++level) {
    const Scope branch = scope / fmt::format("p{}", level + 2);
    const Tensor x = scale_branch(branch, features[level], level);
    coarse = coarse ? add(branch, x, coarse) : x;
  }
  const Tensor sum = add(scope, upsample_bilinear(scope / "upsample", coarse), fine);
  return conv_layer(scope / "predictor", sum, {sum[3], 1}, Fill::he);
}

}  // namespace

DensePoseMaps densepose_maps(const HeadInputs& in, ConvStack size) {
  const Scope head = in.scope / "densepose_head";
  Tensor x = merge_levels(in.scope / "decoder", in.features);
  x = roi_align(head / "roi_align", {x}, in.rois, {.bins = DensePoseMaps::kSide / 2, .legacy = true});
  x = conv_stack(head, "body_conv_fcn", x, size);

  const Scope predictor = in.scope / "densepose_predictor";
  return {.body = upconv_layer(predictor / "ann_index_lowres", x, 2),
          .parts = upconv_layer(predictor / "index_uv_lowres", x, DensePoseTruth::kLabels),
          .u = upconv_layer(predictor / "u_lowres", x, DensePoseTruth::kLabels),
          .v = upconv_layer(predictor / "v_lowres", x, DensePoseTruth::kLabels)};
}

std::vector<Loss> densepose_losses(HeadInputs in, ConvStack size, const DensePoseTruth& truth) {
  constexpr float kBodyWeight = 5;
  constexpr float kUvDivisor = 100;  // of a sum over the points

  const Scope at = in.scope / "densepose_losses";
  DensePoseTargets want = densepose_targets(at / "targets", in.rois.boxes, in.objects, in.truth.boxes, truth, {});
  const Tensor rows = select_rows(at / "usable", want.usable, want.usable[0]);
  for (Tensor* target : {&want.places, &want.parts, &want.on_body, &want.u, &want.v, &want.body}) {
    *target = gather_rows(at / "usable", *target, rows);
  }
  in.rois = gather_rois(at / "rois", in.rois, rows);

  const DensePoseMaps maps = densepose_maps(in, size);
  const auto uv_loss = [&](const Scope& loss, const Tensor& map, const Tensor& target) {
    const Tensor found = sample_upsampled(loss.part("points"), map, want.places, want.parts);
    return l1_loss(loss, found, target, want.on_body, kUvDivisor, 1);
  };
  const Tensor parts = sample_upsampled(at / "I.points", maps.parts, want.places);
  const Tensor body = upsample_bilinear(at / "S.map", maps.body);
  return {{"loss_densepose_U", uv_loss(at / "U", maps.u, want.u)},
          {"loss_densepose_V", uv_loss(at / "V", maps.v, want.v)},
          {"loss_densepose_I",
           partial_softmax_loss(at / "I", parts.reshaped({rows[0], parts[1], parts[2], 1}), want.parts)},
          {"loss_densepose_S",
           partial_softmax_loss(at / "S", body.reshaped({rows[0], want.body[1], 2, 1}), want.body, kBodyWeight)}};
}

}  // namespace cairn
