#pragma once

// What the commands that find or draw objects share.

#include <span>
#include <utility>
#include <vector>

#include <sys/types.h>

#include "engine/io/output.h"

namespace cairn {

// The files that a command reads, by whatever names and links they are reached.
class Inputs {
 public:
  explicit Inputs(std::span<const fs::path> paths);

  // Refuses one of them, even if the same command once wrote it.
  Output output(const fs::path& path, const Output::IsOwn& is_own) const;

 private:
  std::vector<std::pair<dev_t, ino_t>> files_;  // sorted
};

// The end of each picture that a command draws. Viewers pass over it, and an editor that saves the picture drops it.
struct Signature {
  std::string_view text;

  bool is_on(const fs::path& picture) const { return read_tail(picture, text.size()) == text; }
  std::string sign(std::string picture) const { return std::move(picture.append(text)); }
};

// The model file that a command's argument means. For a run, it says which that is.
fs::path announce_model(const fs::path& file_or_run);

// On a terminal only.
void show_progress(int done, std::size_t total);

}  // namespace cairn
