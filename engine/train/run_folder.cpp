#include "engine/train/run_folder.h"

#include <cstring>
#include <fstream>
#include <thread>
#include <utility>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <unistd.h>

#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/train/checkpoint.h"

namespace cairn {
namespace {

constexpr const char* kMachineFile = "machine.json";
constexpr const char* kLockFile = ".lock";

}  // namespace

void RunFolder::require_run() const {
  if (!holds_run()) reject("{}: not a run: it has no config.yaml and metrics.jsonl", path.string());
}

bool RunFolder::has_begun() const {
  return holds_run() &&
         (fs::file_size(metrics()) > 0 || !list_checkpoints(checkpoints()).empty() || fs::exists(model()));
}

void RunFolder::require_usable() const {
  if (fs::exists(path) && !fs::is_directory(path)) reject("{}: not a folder", path.string());
  if (holds_run()) return;
  for (const fs::path& file : {config(), metrics(), validation(), checkpoints(), model(), best(), scores()}) {
    if (fs::exists(file) && !fs::is_empty(file)) {
      reject("{} is not a run, and a run would overwrite its {}: choose another --out", path.string(),
             file.filename().string());
    }
  }
}

void RunFolder::remove_partial_files() const {
  for (const fs::path& folder : {path, checkpoints()}) {
    if (!fs::exists(folder)) continue;
    for (const auto& entry : fs::directory_iterator(folder)) {
      const fs::path& file = entry.path();
      const bool ours = file.stem().stem().extension() == ".safetensors" && file.extension() == AtomicFile::kSuffix;
      if (ours) fs::remove(file);
    }
  }
}

Machine RunFolder::machine() const {
  const auto json = nlohmann::ordered_json::parse(std::ifstream(path / kMachineFile), nullptr, false);
  if (!json.is_object()) return {};
  return {json.value("ranks", 0), json.value("first_ranks", 0), json.value("threads", 0), json.value("device", "")};
}

void RunFolder::record(const Machine& machine) const {
  write_file(path / kMachineFile, json_line({{"ranks", machine.ranks},
                                             {"first_ranks", machine.first_ranks},
                                             {"threads", machine.threads},
                                             {"device", machine.device}}));
}

RunLock::RunLock(RunFolder folder) : folder_(std::move(folder)) {
  folder_.require_usable();
  std::error_code error;
  made_folder_ = fs::create_directories(folder_.path, error);
  descriptor_ = Descriptor(open((folder_.path / kLockFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (*descriptor_ < 0)
    reject("{}: cannot write: {}", folder_.path.string(), error ? error.message() : std::strerror(errno));
  // The workers of a supervisor that was just killed take a moment to go.
  for (int tries = 0; flock(*descriptor_, LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) {
      lease_.emplace(folder_.path);
      return;
    }
    if (tries == 100) reject("{} is in use by another process", folder_.path.string());
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

RunLock::~RunLock() {
  lease_.reset();
  std::error_code ignored;
  fs::remove(folder_.rendezvous(), ignored);  // if it is empty
  if (!fs::exists(folder_.metrics(), ignored)) {
    fs::remove(folder_.path / kLockFile, ignored);
    if (made_folder_) fs::remove(folder_.path, ignored);
  }
}

}  // namespace cairn
