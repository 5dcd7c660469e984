#pragma once

#include <algorithm>
#include <functional>

#include "data/formats/source.h"

// What the formats with one file for each image share.
namespace cairn {

struct LabelFile {
  fs::path path;
  ImageRecord record;
  std::vector<std::string> names;  // of its objects' classes
  std::vector<Problem> problems;

  // `place` says which object it is, as "line 3" does.
  void add(const std::string& place, const std::string& name, Object object);
  void leave_out(const std::string& place, const std::string& name, std::string cause, bool is_malformed = false);
  // Where `read` finds the object malformed, only that is left out. `read` may set the name.
  void attempt(const std::string& place, const std::function<void(std::string& name)>& read);
};

// Whether a file with this extension in a folder, or below it, passes the test.
bool holds_file(const fs::path& folder, std::string_view extension, const std::function<bool(const fs::path&)>& test);

// At most Search::kSample of the names, evenly spread.
std::vector<fs::path> sample_of(std::span<const fs::path> names);

// The paths from `source.annotations` of the files with this extension, in and below it.
std::vector<std::string> list_label_files(const Source& source, std::string_view extension);
// Those that the source's list names, if it has one. `image_name` gives the name by which a file's image goes.
std::vector<std::string> keep_listed(
    const Source& source, std::vector<std::string> names, Errors& errors,
    const std::function<std::string(const std::string&)>& image_name = std::identity());

// Calls read(index of a name) on threads, and joins the files that it gives. The classes are `classes`, and then the
// others in the order in which they are met.
Dataset read_label_files(const Source& source, const std::vector<std::string>& names, Errors& errors,
                         const std::function<std::optional<LabelFile>(std::size_t)>& read,
                         const std::vector<std::string>& classes = {});

// For classes that have no order of their own.
template <class Key>
void sort_classes(Dataset& dataset, const Key& key) {
  std::vector<std::string> sorted = dataset.classes;
  std::ranges::sort(sorted, {}, key);
  for (Object& object : dataset.images | std::views::transform(&ImageRecord::objects) | std::views::join) {
    object.label = std::ranges::lower_bound(sorted, key(dataset.classes[object.label]), {}, key) - sorted.begin();
  }
  dataset.classes = std::move(sorted);
}

// Without the last dot of the file's name and what follows it.
inline std::string without_extension(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  return dot != std::string::npos && path[dot] == '.' ? path.substr(0, dot) : path;
}

}  // namespace cairn
