#pragma once

// All that the trainer knows of what it trains. See "Training another graph" in docs/architecture.md.
// Iterations count from 1, and the micro-batches of each from 0, across all ranks.

#include <memory>

#include "engine/config/key.h"
#include "engine/io/safetensors.h"
#include "engine/runtime/collective.h"
#include "engine/runtime/program_cache.h"
#include "engine/train/left_out.h"
#include "engine/train/optimizer.h"
#include "engine/train/options.h"
#include "engine/train/run_folder.h"
#include "engine/train/runner.h"

namespace cairn {

struct MicroBatch {
  Shape shape;                            // chooses the graph
  std::vector<std::string> items;         // their paths, for fault reports
  std::function<void(Program&)> write;    // that graph's inputs
  std::map<std::string, Index> counters;  // which metrics.jsonl gives summed, with the graph's own
};

struct Validation {
  std::optional<double> loss;
  std::string scores;                      // a JSON object. These three are the first rank's alone.
  std::string table;                       // the same for people
  std::function<void()> save;              // optional: writes what else the run's folder should hold
  std::string note;                        // said after the last validation
  Damages damages;                         // that any rank found
  std::optional<FaultNoticed> unreadable;  // then there is nothing else
};

// Scores the weights in training's own memory. All ranks call it. Nothing if one was asked to stop meanwhile.
using Validator = std::move_only_function<std::optional<Validation>(int iteration)>;

struct DataSummary {
  fs::path root;                  // a left-out item is recorded by its path from here, so that the data can move
  std::size_t items = 1;          // of training and validation together
  std::uint64_t fingerprint = 0;  // of the training data. A resume refuses another.
  std::string size;               // as in "400 images and 956 objects"
  std::string title;              // as in "400 images of 3 classes"
};

// What is settled once a task has been made.
struct TaskSpec {
  int iterations = 0;
  std::unique_ptr<Optimizer> optimizer;
  std::string config;       // every setting, as YAML. The run's folder and its checkpoints keep it.
  Metadata model_metadata;  // of each model file and checkpoint
  DataSummary data;
  std::optional<ValidateOptions> validate;
  std::vector<Blueprint> other_graphs;  // that run in the step's arena, as validation's do
};

struct Replica;

class Task {
 public:
  virtual ~Task() = default;

  TaskSpec spec;

  // The forward and backward pass for this many items at once. It fills Graph::losses.
  virtual Blueprint plan_step(int micro_batch_size) const = 0;
  virtual void initialize(Weights& weights) const = 0;

  // Any threads call this, ahead of the step. The result must follow from the arguments and the config alone. Files are
  // read through `read`, which deals with those that are damaged or out of reach.
  virtual MicroBatch load(int iteration, int micro_batch, const ReadItem& read) const = 0;
  // What load() would read, without reading it.
  virtual std::vector<std::string> items(int iteration, int micro_batch) const = 0;

  // How spec.config differs from an earlier one that `file` holds. By default, each line is compared as "key: value".
  virtual std::vector<Difference> changes_since(const std::string& config, const fs::path& file) const;
  virtual OnResume on_resume(const std::string& /*key*/) const { return OnResume::refused; }

  // Called where spec.validate is set.
  virtual Validator validator(const Replica&, Store&, Collective&, Runner&) const { return {}; }

  // Lines that are said before training begins.
  virtual std::vector<std::string> warnings() const { return {}; }
  // The name under which the progress line shows a loss. Those that share one are summed.
  virtual std::string loss_label(const std::string& loss) const { return loss; }
  // A checkpoint's fingerprint says that the data has changed. What is recorded at each start may say where.
  virtual void record_data(const RunFolder&) const {}
  virtual std::string describe_data_changes(const RunFolder&) const { return {}; }
};

}  // namespace cairn
