#pragma once

#include <utility>

#include "tests/support/configs.h"
#include "tools/detection/detector.h"
#include "tools/detection/initial_weights.h"
#include "tools/detection/model_file.h"

namespace cairn::test {

inline void save_model(const fs::path& path, const Weights& weights, const Config& config) {
  save_weights(path, weights, model_metadata(config));
}

// A Mask R-CNN that is built and run in moments, with its initial weights, on the CPU.
struct TinyModel {
  static constexpr const char* kYaml = R"(
data: {classes: [circle, square, triangle]}
input: {short_side: 64, test_short_side: 64, max_side: 96}
model:
  backbone: {depth: 18, norm: group, freeze: 0}
  fpn: {channels: 32}
  rpn: {anchor_sizes: [8, 16, 32, 64, 128], pre_nms: 20, post_nms: 20, test_pre_nms: 20, test_post_nms: 20}
  box: {samples: 16, hidden: 32}
  mask: {convs: 1, channels: 16}
  detections: {min_score: 0, limit: 5}
solver: {batch: 2}
)";

  explicit TinyModel(const Settings& settings = {}) : config(resolved(parse_config(kYaml, "tiny.yaml", settings))) {
    set_initial_weights(weights, config);
  }

  Config resolved(Config given) const {
    resolve_for_device(given, *device);
    resolve_for_data(given, given.data.classes, 1);
    return given;
  }
  const Parameter& parameter(const std::string& name) const {
    for (const Parameter& entry : weights.layout().entries()) {
      if (entry.name == name) return entry;
    }
    throw std::out_of_range(name);
  }
  std::vector<float> get(const std::string& name) const { return weights.get(parameter(name)); }

  std::unique_ptr<Device> device = open_device({DeviceChoice::cpu});
  Config config;
  Blueprint blueprint = plan_inference(config);
  Store store{*device, blueprint.plan.bytes};
  Weights weights{store, ParameterLayout(blueprint.parameters)};
};

}  // namespace cairn::test
