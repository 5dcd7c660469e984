#include "models/heads/keypoint.h"

#include <cmath>
#include <limits>

#include <opencv2/imgproc.hpp>

#include "data/keypoints.h"
#include "engine/config/forms.h"
#include "tools/heads/head.h"

namespace cairn {
namespace {

struct PairsForm {
  static Skeleton::Pairs read(const Setting& setting) {
    Skeleton::Pairs pairs;
    for (const Setting& item : setting.items()) {
      const std::vector<Setting> names = item.items();
      if (names.size() != 2) setting.expect("pairs of names, as in [[left_eye, right_eye]]");
      pairs.push_back({names[0].text(), names[1].text()});
    }
    return pairs;
  }
  static std::string show(const Skeleton::Pairs& pairs) {
    return show_list(pairs, [](const auto& pair) { return show_list(pair, yaml_text); });
  }
};

// The peaks of the heatmaps, once they are stretched to the pixels of the box.
std::vector<Keypoint> find_keypoints(const HeadOutputs& outputs) {
  constexpr int kSide = kHeatmapSide;
  const auto& [rows, box, to_original, image] = outputs;
  const std::span<const float> logits = rows[0];
  const int cells = kSide * kSide;
  const int count = static_cast<int>(logits.size()) / cells;
  const double width = std::max(static_cast<float>(box.width()), 1.F);
  const double height = std::max(static_cast<float>(box.height()), 1.F);
  const cv::Size pixels(cvCeil(width), cvCeil(height));
  std::vector<Keypoint> keypoints;
  cv::Mat_<float> map(kSide, kSide);
  cv::Mat stretched;
  for (int k = 0; k < count; ++k) {
    for (int cell = 0; cell < cells; ++cell) map(cell / kSide, cell % kSide) = logits[cell * count + k];
    cv::resize(map, stretched, pixels, 0, 0, cv::INTER_CUBIC);
    double top = 0;
    cv::Point peak;
    cv::minMaxLoc(stretched, nullptr, &top, nullptr, &peak);
    // The softmax is over the head's own cells, so that a score does not depend on the size of the box.
    double sum = 0;
    for (const float logit : map) sum += std::exp(logit - top);
    keypoints.push_back({(box.x0 + (peak.x + 0.5) * width / pixels.width) * to_original[0] - 0.5,
                         (box.y0 + (peak.y + 0.5) * height / pixels.height) * to_original[1] - 0.5,
                         1 / std::max<double>(sum, std::numeric_limits<float>::min())});
  }
  return keypoints;
}

// COCO's object keypoint similarity (OKS), from 0 to 1. Both sets have one keypoint for each sigma, or none.
double keypoint_similarity(std::span<const Keypoint> found, const Object& truth, std::span<const double> sigmas) {
  const bool labelled = truth.has_keypoints();
  const auto [x, y, width, height] = to_xywh(truth.box);
  // Without labels, the distance is to the box grown by its own size on each side.
  const auto beyond = [](double at, double start, double size) {
    return std::max({0.0, start - size - at, at - (start + 2 * size)});
  };
  double sum = 0;
  int count = 0;
  for (std::size_t k = 0; k < found.size(); ++k) {
    if (labelled && !truth.keypoints[k].is_labelled()) continue;
    const double dx = labelled ? found[k].x - truth.keypoints[k].x : beyond(found[k].x, x, width);
    const double dy = labelled ? found[k].y - truth.keypoints[k].y : beyond(found[k].y, y, height);
    const double spread = 8 * sigmas[k] * sigmas[k] * (truth.area + std::numeric_limits<double>::epsilon());
    sum += std::exp(-(dx * dx + dy * dy) / spread);
    ++count;
  }
  return count > 0 ? sum / count : 0;
}

}  // namespace

class KeypointHead : public Head {  // NOLINT(*-internal-linkage): the table names it
 public:
  KeypointHead()
      : Head({.name = "keypoints",
              .noun = "keypoint",
              .prefixes = {"roi_heads.keypoint_head."},
              .metrics = {"AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"},
              .coco_field = "keypoints"},
             {.convs = 8, .channels = 512}) {}

  std::vector<Key> more_keys() override {
    using enum OnResume;
    return {key("model.keypoints.names", refused, skeleton_.names, NamesForm{}),
            key("model.keypoints.swaps", applied, skeleton_.swaps, OrNull<PairsForm>{}),
            key("model.keypoints.limbs", harmless, skeleton_.limbs, OrNull<PairsForm>{}),
            key("model.keypoints.sigmas", rescored, skeleton_.sigmas, ListForm<double>{{1e-6, 10}, 0})};
  }

  void fit(const Dataset& train, const InputOptions& input) override {
    if (!train.has_keypoints) reject_missing(train, "keypoints that are labelled");
    check_keypoint_convention(train);
    skeleton_ = complete_skeleton(skeleton_, train);
    if (input.flips() && !skeleton_.swaps) {
      reject(
          "the keypoints have no names that tell left from right. Set model.keypoints.names or model.keypoints.swaps "
          "([] for none), or set input.flip and input.vertical_flip to 0");
    }
  }

  void request_labels(LoaderOptions& options) const override { options.keypoint_twins = mirror_twins(skeleton_); }

  std::vector<Loss> losses(const HeadInputs& in, const BatchLimits& /*limits*/) const override {
    return {
        keypoint_loss(in, size, in.scope.graph().input("keypoints", DType::f32, {in.truth.labels.size(), count(), 3}))};
  }

  void write_inputs(Program& program, const Batch& batch) const override {
    program.write("keypoints", batch.keypoints);
  }

  std::vector<Tensor> outputs(const HeadInputs& in) const override { return {keypoint_heatmaps(in, size, count())}; }

  void decode(const HeadOutputs& outputs, Detection& found) const override {
    found.keypoints = find_keypoints(outputs);
  }

  bool is_in(const Detection& detection) const override { return !detection.keypoints.empty(); }

  std::optional<ScoreSet> score(const Dataset& truth, std::span<const Detection> found, int /*limit*/) const override {
    if (!truth.has_keypoints) return {};
    const std::vector<double> sigmas = complete_skeleton(skeleton_, truth).sigmas;
    for (const Detection& detection : found) {
      if (detection.keypoints.empty() || detection.keypoints.size() == sigmas.size()) continue;
      reject("a detection has {} keypoints, but the ground truth has {}", detection.keypoints.size(), sigmas.size());
    }
    const auto oks = [&](const Detection& one, const Object& object) {
      return keypoint_similarity(one.keypoints, object, sigmas);
    };
    return score_as_coco(
        truth, found,
        {.kind = facts.name, .limit = 20, .names = facts.metrics, .similarity = oks, .counts = &Object::has_keypoints});
  }

  // Where either model has only numbers for names, equally many keypoints are taken for the same ones, and others are
  // not.
  void fine_tune(const Head& trained, std::vector<Vocabulary>& vocabularies) const override {
    std::vector<std::string> known = trained.skeleton()->names;
    if (!is_named(*trained.skeleton()) || !is_named(skeleton_)) {
      known = known.size() == skeleton_.names.size() ? skeleton_.names : std::vector<std::string>(known.size());
    }
    vocabularies.push_back({"keypoints", known, skeleton_.names, {{.layer = ".score_lowres.", .weight_axis = 1}}});
  }

  std::optional<Advice> advise(const Dataset& train, const Dataset& val) const override {
    check_keypoint_convention(train);
    if (!train.has_keypoints) return {};
    const Skeleton skeleton = complete_skeleton(complete_skeleton(skeleton_, train), val);
    const bool has_sides = skeleton.swaps && !skeleton.swaps->empty();
    return Advice{{4, 128}, has_sides ? "" : "no left and right are known: see model.keypoints.swaps", true};
  }

  const Skeleton* skeleton() const override { return &skeleton_; }

 private:
  Index count() const {
    if (skeleton_.names.empty()) reject("without data.train, the keypoint head needs --set model.keypoints.names");
    return std::ssize(skeleton_.names);
  }

  Skeleton skeleton_;
};

template <>
Polymorphic<Head> make_head<KeypointHead>() {
  return KeypointHead();
}

}  // namespace cairn
