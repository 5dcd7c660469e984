#include "data/draw/sample.h"

#include <nlohmann/json.hpp>

#include "engine/io/error.h"
#include "engine/io/output.h"
#include "tools/cli/commands.h"

namespace cairn {

void sample_command(const fs::path& folder, const CommonOptions& common) {
  const Config config = parse_config("", "--set", common.settings);
  // Real data sets use the same names, and must not get these files among their own.
  const fs::path mark = folder / ".cairn-sample";
  for (const char* name : {"train.json", "val.json", "images"}) {
    if (fs::exists(folder / name) && !fs::exists(mark)) {
      reject("{} exists, and would be overwritten: choose another folder", (folder / name).string());
    }
  }
  Output(mark).write("");
  write_sample_data(folder, config.seed);
  if (common.json) {
    fmt::print("{}\n", nlohmann::json{{"root", fs::absolute(folder)}}.dump());
  } else {
    fmt::print("train.json, val.json and their images are in {}\n", folder.string());
  }
}

}  // namespace cairn
