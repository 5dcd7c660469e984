#include "tools/detection/model_file.h"

#include "engine/io/error.h"

namespace cairn {

constexpr const char* kConfigKey = "config";

Metadata model_metadata(const Config& config) { return {{kConfigKey, model_yaml(config)}}; }

bool describes_itself(const TensorFile& file) { return file.metadata().contains(kConfigKey); }

Config read_model_config(const TensorFile& file, const Settings& settings) {
  Config config = parse_config(describes_itself(file) ? file.metadata().at(kConfigKey) : "", file.path(), settings);
  if (config.data.classes.empty()) {
    reject("{}: it holds bare tensors: describe their model with --set, data.classes included", file.path().string());
  }
  config.model.classes = static_cast<int>(config.data.classes.size());
  return config;
}

}  // namespace cairn
