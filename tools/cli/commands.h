#pragma once

// Each command prints its result on standard output, and all else on standard error.

#include <vector>

#include "engine/train/job.h"
#include "tools/config/config.h"

namespace cairn {

struct CommonOptions {
  Settings settings;
  bool json = false;
  int threads = 0;  // every core
};

struct EvalOptions {
  fs::path model;  // a model file or a run
  fs::path out;    // optional
  int ranks = 0;   // one for each GPU
};

struct PredictOptions {
  fs::path model;
  std::vector<fs::path> inputs;
  fs::path out;
  double min_score = 0.5;
  bool draw = true;
};

struct CheckOptions {
  fs::path config;
  fs::path draw;  // optional: a folder
  int ranks = 0;  // one for each GPU
};

void init_command(const fs::path& folder, const fs::path& config, const CommonOptions& common);
void check_command(const CheckOptions& options, const CommonOptions& common);
void eval_command(const EvalOptions& options, const CommonOptions& common);
void score_command(const Source& truth, const fs::path& detections, const CommonOptions& common);
void graph_command(const fs::path& config_file, const CommonOptions& common);
void sample_command(const fs::path& folder, const CommonOptions& common);

void bench_command(const fs::path& config, const CommonOptions& options);

// These return the exit status.
int train_command(const fs::path& file, const RunFolder& run, const Settings& settings, const RunOptions& options);
int resume_command(const RunFolder& run, const Settings& settings, const RunOptions& options);
int replay_command(const RunFolder& run, int iteration, const Settings& settings, const RunOptions& options);
int predict_command(const PredictOptions& options, const CommonOptions& common);

// Each says whether the machine passed.
bool doctor_command(const CommonOptions& common);
bool selftest_command(const CommonOptions& common);

}  // namespace cairn
