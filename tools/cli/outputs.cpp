#include "tools/cli/outputs.h"

#include <algorithm>

#include <sys/stat.h>

#include "engine/io/console.h"
#include "engine/io/error.h"
#include "tools/detection/saved_model.h"

namespace cairn {

Inputs::Inputs(std::span<const fs::path> paths) {
  for (const fs::path& path : paths) {
    if (struct stat file{}; stat(path.c_str(), &file) == 0) files_.emplace_back(file.st_dev, file.st_ino);
  }
  std::ranges::sort(files_);
}

Output Inputs::output(const fs::path& path, const Output::IsOwn& is_own) const {
  struct stat file{};
  if (stat(path.c_str(), &file) == 0 && std::ranges::binary_search(files_, std::pair(file.st_dev, file.st_ino))) {
    reject("{} is an input, and would be overwritten: choose another --out", path.string());
  }
  return Output(path, is_own);
}

fs::path announce_model(const fs::path& file_or_run) {
  const auto [path, role] = choose_model_file(file_or_run);
  if (!role.empty()) say(fmt::format("Using {}, {}.", path.string(), role));
  return path;
}

void show_progress(int done, std::size_t total) {
  if (!on_terminal()) return;
  const std::string line = fmt::format("{} of {} images", done, total);
  std::cmp_equal(done, total) ? say(line) : say_in_passing(line);
}

}  // namespace cairn
