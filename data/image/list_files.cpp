#include <algorithm>
#include <deque>
#include <set>

#include "data/image/image.h"
#include "data/text.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

// Linked folders wait until the others are done, so that a file which has both kinds of path gets its own.
std::vector<fs::path> files_below(const fs::path& root, const std::function<bool(const fs::path&)>& is_wanted) {
  std::vector<fs::path> files;
  std::set<fs::path> visited;
  std::set<fs::path> links;
  // A link to a folder above would bring in all that lies beside the root.
  for (fs::path above = fs::canonical(root); above.has_relative_path();) visited.insert(above = above.parent_path());
  for (std::deque folders{root}; !folders.empty(); folders.pop_front()) {
    if (visited.insert(fs::canonical(folders.front())).second) {
      for (const fs::directory_entry& entry : fs::directory_iterator(folders.front())) {
        if (is_hidden(entry.path())) continue;
        std::error_code broken_link;
        if (!entry.is_directory(broken_link)) {
          if (is_wanted(entry.path())) files.push_back(entry.path());
        } else if (entry.is_symlink()) {
          links.insert(entry.path());
        } else {
          folders.push_back(entry.path());
        }
      }
    }
    if (folders.size() == 1 && !links.empty()) folders.push_back(links.extract(links.begin()).value());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<fs::path> list_files(const std::vector<fs::path>& paths,
                                 const std::function<bool(const fs::path&)>& is_wanted) {
  std::vector<fs::path> files;
  for (const fs::path& path : paths) {
    try {
      if (!fs::exists(path)) reject("{}: no such file or folder", path.string());
      files.append_range(fs::is_directory(path) ? files_below(path, is_wanted) : std::vector{path});
    } catch (const fs::filesystem_error& error) {
      reject("{}: cannot read: {}", error.path1().string(), error.code().message());
    }
  }
  return files;
}

}  // namespace cairn
