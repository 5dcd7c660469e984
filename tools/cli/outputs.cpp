#include "tools/cli/outputs.h"

#include <cstdio>
#include <set>

#include "engine/error.h"
#include "tools/train/console.h"

namespace cairn {

void protect_inputs(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  std::set<fs::path> guarded;
  for (const fs::path& input : inputs) guarded.insert(fs::weakly_canonical(input));
  for (const fs::path& output : outputs) {
    if (!fs::exists(output)) continue;
    if (fs::is_directory(output)) reject("{}: cannot write: it is a folder", output.string());
    const fs::path place = fs::canonical(output);
    if (guarded.contains(place) || guarded.contains(place.parent_path())) {
      reject("{} is an input, and would be overwritten: choose another --out", output.string());
    }
  }
}

void show_progress(int done, std::size_t total) {
  if (!on_terminal()) return;
  fmt::print(stderr, "\r{} of {} images{}", done, total, std::cmp_equal(done, total) ? "\n" : "");
}

}  // namespace cairn
