#pragma once

// The settings of a job: see docs/configuration.md. An unset optional follows from other settings, or means "never".

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/device.h"
#include "engine/train/options.h"
#include "models/rcnn.h"
#include "ops/optim/solver.h"
#include "tools/heads/head.h"

namespace cairn {

enum class Precision { automatic, fp32, bf16 };

// Every path is absolute.
struct Config {
  std::uint32_t seed = 0;
  DeviceChoice device = DeviceChoice::automatic;
  Precision precision = Precision::automatic;
  DataOptions data;
  InputOptions input;
  ModelOptions model;
  std::vector<Polymorphic<Head>> all_heads = make_heads();
  fs::path weights;              // model.weights
  std::string backbone_weights;  // model.backbone.weights: a path, or hf://OWNER/NAME
  SolverOptions solver;
  ValidateOptions validate{.metric = "box.AP"};
  CheckpointOptions checkpoint;
  WatchdogOptions watchdog;

  std::vector<Polymorphic<Head>> heads() const;  // those that the model has
  Skeleton skeleton() const;                     // of the keypoints that it finds, if any
};

// Each is KEY=VALUE, as given to --set.
using Settings = std::vector<std::string>;

// Applies the file's bases, the file, then the settings. A mistake is an InputError that names its place and its key.
// `file` may name a shipped recipe.
Config load_config(const fs::path& file, const Settings& settings = {});
// The same for YAML text that is kept inside `file`.
Config parse_config(const std::string& yaml, const fs::path& file, const Settings& settings = {});

// Makes the sources' paths absolute, as loading does, and refuses a source that lacks one.
void anchor_sources(DataOptions& data, const fs::path& file);

// Every key. Loading the text gives the same config.
std::string to_yaml(const Config& config);
// The keys that a model file keeps: preprocessing and the model's structure, and no path.
std::string model_yaml(const Config& config);

std::vector<Difference> differences(const Config& before, const Config& after);

OnResume on_resume(const std::string& key);

// Refuses settings that are sound one by one, but with which no run can be trained.
void check_trainable(const Config& config);

// Settles precision and input.pad_to, and fills model.storage and model.pixels.
void resolve_for_device(Config& config, const Device& device, int images_at_once = 1);

// Fills data.classes and model.classes. Resolves the solver, and sets validate.every if it is unset. `images` is how
// many an epoch has.
void resolve_for_data(Config& config, const std::vector<std::string>& classes, int images);

// Completes the heads' options from the training data, and refuses data or augmentation that one cannot train on.
void resolve_heads(Config& config, const Dataset& train);

// Adds the labels of the model's heads to what a loader loads.
LoaderOptions with_heads(LoaderOptions options, const Config& config);

// The scores of the boxes, of the model's heads, and of any other head whose results the detections hold.
Scores score_model(const Dataset& truth, std::span<const Detection> found, const Config& config);

}  // namespace cairn
