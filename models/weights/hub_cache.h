#pragma once

#include <optional>
#include <string>

#include "models/weights/hub_client.h"

namespace cairn {

// One model's part of the cache, in huggingface_hub's layout: refs/REVISION holds a commit, and snapshots/COMMIT/NAME
// links to blobs/HASH.
class HubCache {
 public:
  HubCache(const HubSettings& settings, const std::string& repository);

  std::optional<std::string> commit_of(const std::string& revision) const;
  void record_commit(const std::string& revision, const std::string& commit) const;

  fs::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  // Whether the file is there, and still has its hash.
  bool holds(const std::string& commit, const std::string& name) const;

  bool is_known_missing(const std::string& commit, const std::string& name) const;
  void record_missing(const std::string& commit, const std::string& name) const;

  // Downloads a file that was looked up, or waits for the process that does.
  void add(const HubFile& file) const;

 private:
  void download(const HubFile& file, const fs::path& blob) const;

  HubSettings settings_;
  fs::path folder_;
};

}  // namespace cairn
