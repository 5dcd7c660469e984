#pragma once

// The settings of a job: see docs/configuration.md. An unset optional follows from other settings, or means "never".

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/loader/batch.h"
#include "engine/runtime/device.h"
#include "models/options.h"

namespace cairn {

enum class Precision { automatic, fp32, bf16 };

enum class Optimizer { sgd, adamw };
enum class Schedule { steps, cosine };

struct SolverOptions {
  int batch = 16;
  int accumulate = 1;
  std::optional<int> iterations = 90000;  // exactly one of these two is set
  std::optional<double> epochs;
  Optimizer optimizer = Optimizer::sgd;
  std::optional<double> lr;
  double momentum = 0.9;  // for AdamW, beta1
  double beta2 = 0.999;
  std::optional<double> weight_decay;
  std::optional<double> clip_norm;
  Schedule schedule = Schedule::steps;
  std::optional<int> warmup;
  std::optional<std::vector<int>> decay_at;
};

struct ValidateOptions {
  std::optional<int> every;
  std::string metric = "box.AP";  // a path into to_json(Scores)
  std::optional<int> patience;
};

struct CheckpointOptions {
  std::optional<int> every;  // iterations; unset for every 10 minutes
  int keep = 3;
};

struct WatchdogOptions {
  double seconds = 300;
  int restarts = 3;
};

// Every path is absolute.
struct Config {
  std::uint32_t seed = 0;
  DeviceChoice device = DeviceChoice::automatic;
  Precision precision = Precision::automatic;
  DataOptions data;
  InputOptions input;
  ModelOptions model;
  Skeleton skeleton;             // the names, swaps, limbs and sigmas of model.keypoints
  fs::path weights;              // model.weights
  std::string backbone_weights;  // model.backbone.weights: a path, or hf://OWNER/NAME
  SolverOptions solver;
  ValidateOptions validate;
  CheckpointOptions checkpoint;
  WatchdogOptions watchdog;
};

// Each is KEY=VALUE, as given to --set.
using Settings = std::vector<std::string>;

// Applies the file's bases, the file, then the settings. A mistake is an InputError that names its place and its key.
// `file` may name a shipped recipe.
Config load_config(const fs::path& file, const Settings& settings = {});
// The same for YAML text that is kept inside `file`.
Config parse_config(const std::string& yaml, const fs::path& file, const Settings& settings = {});

// Every key. Loading the text gives the same config.
std::string to_yaml(const Config& config);
// The keys that a model file keeps: preprocessing and the model's structure, and no path.
std::string model_yaml(const Config& config);

struct Difference {
  std::string key;
  std::string before;  // both as YAML values
  std::string after;
};

std::vector<Difference> differences(const Config& before, const Config& after);

// What becomes of a change to a key, once a run has a checkpoint.
enum class OnResume {
  harmless,  // the run ends with the same weights and scores
  applied,   // it takes effect from the next iteration on
  rescored,  // likewise, and earlier scores no longer compare, so the best model is scored again
  refused,
  misread,  // refused, and by fine-tuning too: the weights would fit, and be given other numbers than they learnt on
};

OnResume on_resume(const std::string& key);

// Refuses settings that are sound one by one, but with which no run can be trained.
void check_trainable(const Config& config);

// Settles precision and input.pad_to, and fills model.storage and model.pixels.
void resolve_for_device(Config& config, const Device& device, int images_at_once = 1);

// The default of solver.decay_at.
std::vector<int> usual_decay_points(int iterations);

// Fills data.classes and model.classes. Turns epochs into iterations, and then sets solver.lr, solver.weight_decay,
// solver.warmup, solver.decay_at and validate.every where they are unset. `images` is how many an epoch has.
void resolve_for_data(Config& config, const std::vector<std::string>& classes, int images);

}  // namespace cairn
