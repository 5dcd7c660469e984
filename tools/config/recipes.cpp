#include "tools/config/recipes.h"

#include <map>
#include <ranges>

#include <fmt/ranges.h>

namespace cairn {
namespace {

// cmake/Install.cmake puts them beside a built program, and under share/ for an installed one.
std::map<std::string, fs::path> shipped_recipes() {
  const fs::path program = fs::read_symlink("/proc/self/exe").parent_path();
  std::map<std::string, fs::path> recipes;
  for (const fs::path& folder : {program / "recipes", program.parent_path() / "share/cairn/recipes"}) {
    std::error_code absent;
    for (const fs::path& file : fs::recursive_directory_iterator(folder, absent)) {
      if (file.extension() == ".yaml") recipes.emplace(file.lexically_relative(folder).replace_extension(), file);
    }
    if (!recipes.empty()) break;
  }
  return recipes;
}

}  // namespace

std::optional<fs::path> find_recipe(const fs::path& name) {
  for (const auto& [known, file] : shipped_recipes()) {
    if (name == known || name == known + ".yaml" || name == "configs/" + known + ".yaml") return file;
  }
  return std::nullopt;
}

std::string recipe_names() { return fmt::to_string(fmt::join(std::views::keys(shipped_recipes()), ", ")); }

}  // namespace cairn
