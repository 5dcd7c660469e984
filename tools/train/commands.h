#pragma once

// The commands that train. Each prints its own result, returns the exit status, and throws InputError for status 2.
// They start worker processes, so the caller must not have opened a device or started a thread.

#include <string>
#include <vector>

#include "engine/io/file.h"

namespace cairn {

struct TrainOptions {
  std::vector<std::string> settings;  // each KEY=VALUE
  int threads = 0;                    // 0 is the run's own number, or every core
  int loader_threads = 0;
  int ranks = 0;  // on this host; 0 is the run's own number, or else every GPU
  bool json = false;
  bool profile = false;
  std::vector<std::string> injections;  // each KIND:NODE@ITERATION[,once][,rank=R][,output=K]
};

int train(const fs::path& config, const fs::path& run, const TrainOptions& options);
int resume(const fs::path& run, const TrainOptions& options);
int replay(const fs::path& run, int iteration, const TrainOptions& options);
int bench(const fs::path& config, const TrainOptions& options);

}  // namespace cairn
