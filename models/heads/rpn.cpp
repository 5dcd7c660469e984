#include "models/heads/rpn.h"

#include "ops/detection/anchors.h"
#include "ops/detection/matching.h"
#include "ops/detection/nms.h"
#include "ops/detection/patches.h"
#include "ops/detection/rois.h"
#include "ops/detection/rows.h"
#include "ops/detection/sampling.h"
#include "ops/loss/losses.h"
#include "ops/nn/conv.h"
#include "ops/nn/join.h"
#include "ops/nn/pointwise.h"

namespace cairn {

Rpn::Rpn(const Scope& scope, Pyramid pyramid, const RpnOptions& options)
    : scope_(scope), pyramid_(std::move(pyramid)), options_(options) {
  const Index channels = pyramid_[0][-1];
  const auto ratios = std::ssize(options.aspect_ratios);
  const Scope head = scope / "rpn_head";
  anchors_ = make_anchors(scope / "anchors", pyramid_, options.anchor_sizes, options.aspect_ratios);
  conv_ = affine_parameters(head / "conv", {channels, 3, 3, channels}, Fill::small);
  conv_.weight = cast(head / "conv.weight", conv_.weight, pyramid_[0].dtype);  // once for all its uses
  objectness_ = affine_parameters(head / "objectness_logits", {ratios, 1, 1, channels}, Fill::small);
  deltas_ = affine_parameters(head / "anchor_deltas", {4 * ratios, 1, 1, channels}, Fill::small);
}

BoxLists Rpn::propose(const Tensor& sizes, Index pre_nms, Index post_nms) const {
  // The two 1x1 convolutions run as one, whose channels fill whole packs.
  const Scope head = scope_ / "rpn_head.outputs";
  const Index channels = round_up(objectness_.bias[0] + deltas_.bias[0], 8);
  const DType storage = pyramid_[0].dtype;
  const Affine outputs{join_rows(head.part("weight"), objectness_.weight, deltas_.weight, channels, storage),
                       join_rows(head.part("bias"), objectness_.bias, deltas_.bias, channels, storage)};
  Pyramid heads;
  for (const Tensor& features : pyramid_) {
    const Scope level = scope_ / ("rpn_head.p" + std::to_string(heads.size() + 2));
    const Tensor hidden = relu(level, conv(level / "conv", features, conv_.weight, conv_.bias));
    heads.push_back(conv(level / "outputs", hidden, outputs.weight, outputs.bias));
  }
  const Candidates candidates = anchor_candidates(scope_ / "candidates", heads, anchors_, sizes, pre_nms);
  return nms(scope_ / "nms", candidates, {.iou = 0.7F, .limit = post_nms, .drop_empty = true}).lists;
}

// Only the sampled anchors carry loss. So the head runs again on their 3x3 patches alone, and only that is
// differentiated: the dense head needs no backward pass, and keeps nothing.
std::vector<Loss> Rpn::losses(const Truth& truth, const Tensor& random_key) const {
  const Index images = truth.boxes[0];
  const Tensor labels = label_boxes(scope_ / "labels", {anchors_}, truth,
                                    {.negative_below = 0.3F, .positive_from = 0.7F, .keep_best = true});
  const Tensor rows =
      sample_rows(scope_ / "sample", labels, random_key, {options_.samples, options_.positive_fraction});
  const Tensor positive = gather_rows(scope_ / "positive", labels.reshaped({labels.size(), 1}), rows);
  const Rois sampled = take_rois(scope_ / "sampled_anchors", anchors_, rows, images);
  const Targets targets = match_rois(scope_ / "targets", sampled, {truth.boxes, {}, truth.counts}, {});

  const Scope head = scope_ / "rpn_head";
  const Patches patches = gather_patches(head / "patches", pyramid_, rows, objectness_.bias[0]);
  const Index inputs = conv_.weight.row_size();
  const Tensor hidden = relu(head, linear(head / "conv", patches.features.reshaped({rows[0], inputs}),
                                          conv_.weight.reshaped({conv_.weight[0], inputs}), conv_.bias));
  const Tensor logits = class_layer(head / "objectness_logits", hidden, objectness_, 1, patches.ratios);
  const Tensor deltas = class_layer(head / "anchor_deltas", hidden, deltas_, 4, patches.ratios);

  const auto divisor = static_cast<float>(images * options_.samples);
  return {
      {"loss_rpn_cls", sigmoid_loss(scope_ / "loss_cls", logits, positive, divisor)},
      {"loss_rpn_loc", l1_loss(scope_ / "loss_loc", deltas, targets.deltas, positive.reshaped({rows[0]}), divisor)}};
}

}  // namespace cairn
