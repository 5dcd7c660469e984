#pragma once

#include <optional>
#include <string>

#include "engine/io/file.h"
#include "engine/train/lease.h"
#include "engine/train/logs.h"

namespace cairn {

// What a run last ran on. The same again gives the same bits.
struct Machine {
  int ranks = 0;  // 0 before its first start
  int first_ranks = 0;
  int threads = 0;  // of each rank
  std::string device;
};

struct RunFolder {
  fs::path path;

  fs::path config() const { return path / "config.yaml"; }
  fs::path metrics() const { return path / "metrics.jsonl"; }
  fs::path validation() const { return path / "validation.jsonl"; }
  fs::path faults() const { return path / "faults.jsonl"; }
  fs::path changes() const { return path / "changes.jsonl"; }
  fs::path left_out() const { return path / "left_out.jsonl"; }
  fs::path rescored() const { return path / "rescored.jsonl"; }
  fs::path saved_mark() const { return path / ".saved"; }  // there has been a checkpoint
  fs::path checkpoints() const { return path / "checkpoints"; }
  fs::path model() const { return path / "model.safetensors"; }
  fs::path best() const { return path / "best.safetensors"; }
  fs::path scores() const { return path / "eval.json"; }
  fs::path events() const { return path / "tensorboard"; }
  fs::path rendezvous() const { return path / ".rendezvous"; }

  bool holds_run() const { return fs::exists(config()) && fs::exists(metrics()); }
  void require_run() const;
  // Whether it has done an iteration.
  bool has_begun() const;
  // Refuses a folder that is no run, but has files that a run would overwrite.
  void require_usable() const;
  // Removes what writes that were cut short have left.
  void remove_partial_files() const;

  Machine machine() const;
  void record(const Machine& machine) const;
};

// Holds a run folder, and makes it if need be, for this process and its children. One that never became a run is
// removed again.
class RunLock {
 public:
  explicit RunLock(RunFolder folder);
  ~RunLock();

 private:
  RunFolder folder_;
  bool made_folder_ = false;
  Descriptor descriptor_;
  std::optional<Lease> lease_;  // where the file system has no locks
};

}  // namespace cairn
