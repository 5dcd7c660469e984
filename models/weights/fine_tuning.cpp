#include "models/weights/fine_tuning.h"

#include <cstdio>
#include <map>

#include <fmt/format.h>

#include "data/keypoints.h"
#include "engine/io/error.h"
#include "tools/detection/model_file.h"

namespace cairn {
namespace {

void require_same_meaning(const Config& trained, const Config& config) {
  for (const auto& [key, before, after] : differences(trained, config)) {
    if (on_resume(key) == OnResume::misread) {
      reject("{}: it was trained with {}: {}, and this config has {}", config.weights.string(), key, before, after);
    }
  }
}

// A head that only one of the two models has.
struct UnsharedHead {
  std::string_view name;
  std::vector<std::string_view> prefixes;  // of its parameters
  bool is_new = false;
};

std::vector<UnsharedHead> unshared_heads(const ModelOptions& before, const ModelOptions& after) {
  std::vector<UnsharedHead> heads;
  const auto compare = [&](auto head, std::string_view name, const std::vector<std::string_view>& prefixes) {
    const bool wanted = (after.*head).has_value();
    if ((before.*head).has_value() != wanted) heads.push_back({name, prefixes, wanted});
  };
  compare(&ModelOptions::mask, "mask", {"roi_heads.mask_head."});
  compare(&ModelOptions::keypoints, "keypoint", {"roi_heads.keypoint_head."});
  compare(&ModelOptions::densepose, "densepose", {"roi_heads.densepose_", "roi_heads.decoder."});
  return heads;
}

// The classes or the keypoints of the new model, among those of the trained one.
class NameMatches {
 public:
  NameMatches(std::vector<std::string> known, const std::vector<std::string>& wanted)
      : known_(std::move(known)), wanted_(wanted) {
    std::map<std::string_view, int> places;
    for (int place = 0; place < std::ssize(known_); ++place) places.emplace(known_[place], place);
    for (const std::string& name : wanted) matches_.push_back(places.contains(name) ? places.at(name) : -1);
  }

  struct Layout {
    int each = 1;             // rows of one name
    bool background = false;  // has the last row
    int axis = 0;
  };

  Assignment assign(const Parameter& parameter, Layout layout) const {
    const int named_rows = static_cast<int>(known_.size()) * layout.each;
    Assignment assignment{&parameter, parameter.name, {}, named_rows + layout.background, layout.axis};
    for (const int match : matches_) {
      for (int row = 0; row < layout.each; ++row) assignment.rows.push_back(match < 0 ? -1 : match * layout.each + row);
    }
    if (layout.background) assignment.rows.push_back(named_rows);
    return assignment;
  }

  // `kept` are any beyond the names.
  void report(const fs::path& file, std::string_view things, std::vector<std::string_view> kept = {}) const {
    if (known_ == wanted_ || known_.empty() || wanted_.empty()) return;
    std::vector<std::string_view> fresh;
    for (std::size_t i = 0; i < matches_.size(); ++i) (matches_[i] < 0 ? fresh : kept).push_back(wanted_[i]);
    fmt::print(stderr, "{} has other {}, {} in all\n", file.string(), things, known_.size());
    if (!kept.empty()) fmt::print(stderr, "  kept: {}\n", fmt::join(kept, ", "));
    if (!fresh.empty()) fmt::print(stderr, "  starting fresh: {}\n", fmt::join(fresh, ", "));
  }

 private:
  std::vector<std::string> known_;
  const std::vector<std::string>& wanted_;
  std::vector<int> matches_;  // -1 for a new name
};

// Where either model has only numbers for names, equally many keypoints are taken for the same ones, and others are
// not.
std::vector<std::string> known_keypoints(const Skeleton& trained, const Skeleton& wanted) {
  if (is_named(trained) && is_named(wanted)) return trained.names;
  return trained.names.size() == wanted.names.size() ? wanted.names : std::vector<std::string>(trained.names.size());
}

Assignment assign_by_name(const Parameter& parameter, const NameMatches& classes, const NameMatches& keypoints) {
  const auto is = [&](std::string_view part) { return parameter.name.contains(part); };
  if (is(".cls_score.")) return classes.assign(parameter, {.background = true});
  if (is(".box_predictor.bbox_pred.")) return classes.assign(parameter, {.each = 4});  // a cascade's have no classes
  if (is(".mask_head.predictor.")) return classes.assign(parameter, {});
  if (is(".score_lowres.")) return keypoints.assign(parameter, {.axis = is(".weight") ? 1 : 0});
  return {&parameter, parameter.name};
}

}  // namespace

void load_detector(Weights& weights, const Config& config) {
  const TensorFile file(config.weights);
  if (!describes_itself(file)) return load_weights(weights, file);
  const Config trained = read_model_config(file);
  require_same_meaning(trained, config);

  const std::vector<UnsharedHead> heads = unshared_heads(trained.model, config.model);
  std::vector skipped{kOptimizerPrefix};
  for (const UnsharedHead& head : heads) skipped.append_range(head.prefixes);
  const auto is_skipped = [&](const std::string& name) {
    return std::ranges::any_of(skipped, [&](std::string_view prefix) { return name.starts_with(prefix); });
  };
  const NameMatches classes(trained.data.classes, config.data.classes);
  const NameMatches keypoints(known_keypoints(trained.skeleton, config.skeleton), config.skeleton.names);
  std::vector<Assignment> assignments;
  for (const Parameter& parameter : weights.layout().entries()) {
    if (!is_skipped(parameter.name)) assignments.push_back(assign_by_name(parameter, classes, keypoints));
  }
  load_tensors(weights, file, assignments, is_skipped);

  classes.report(config.weights, "classes", {"the background"});
  keypoints.report(config.weights, "keypoints");
  for (const UnsharedHead& head : heads) {
    fmt::print(stderr, "the {} head {}\n", head.name, head.is_new ? "starts fresh" : "of model.weights is not used");
  }
}

}  // namespace cairn
