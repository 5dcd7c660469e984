// A hash of each image's annotations, which says where the training data has changed.

#include <fstream>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "data/formats/format.h"
#include "tools/detection/run_images.h"
#include "tools/detection/task.h"

namespace cairn {
namespace {

constexpr const char* kHashFile = ".image-hashes";
constexpr std::size_t kListedImages = 10;

std::uint64_t image_fingerprint(const ImageRecord& image) { return fingerprint({.images = {image}}); }

// The file that describes an image. Without one, those of every source.
std::string annotation_files(const std::vector<Source>& sources, const ImageRecord* image = nullptr) {
  if (image != nullptr) return format_of(sources[image->source]).annotation_file(sources[image->source], *image);
  const auto files = sources | std::views::transform([](const Source& source) { return source.annotations.string(); });
  return fmt::format("{}", fmt::join(files, " or "));
}

}  // namespace

void DetectionTask::record_data(const RunFolder& folder) const {
  std::string text;
  for (const ImageRecord& image : train.images) {
    text += fmt::format("{} {}\n", image_fingerprint(image), image.path.filename().string());
  }
  write_file(folder.path / kHashFile, text);
  record_images(folder, data, train, val ? &*val : nullptr);
}

// Indented lines that name the annotation files, and the images in them that are not as they were recorded.
std::string DetectionTask::describe_data_changes(const RunFolder& folder) const {
  std::set<std::uint64_t> hashes;
  std::map<std::string, int> unmatched;  // how many images had each name
  std::ifstream file(folder.path / kHashFile);
  std::string name;
  for (std::uint64_t hash = 0; file >> hash && std::getline(file.ignore(), name);) {
    hashes.insert(hash);
    ++unmatched[name];
  }

  const std::vector<Source>& sources = config.data.train;
  std::string text;
  std::size_t count = 0;
  const auto list = [&](const ImageRecord* image, const std::string& which, std::string_view what) {
    if (++count <= kListedImages) text += fmt::format("\n  {}: {} {}", annotation_files(sources, image), which, what);
  };
  for (const ImageRecord& image : train.images) {
    name = image.path.filename();
    const bool known = unmatched[name]-- > 0;
    if (!hashes.empty() && !hashes.contains(image_fingerprint(image))) list(&image, name, known ? "differs" : "is new");
  }
  for (const auto& [which, left] : unmatched) {
    if (left > 0) list(nullptr, which, "is gone");
  }
  if (count > kListedImages) text += fmt::format("\n  and {} more", count - kListedImages);
  // Runs of release 0.2.0 have no hashes, and another order of the images changes none.
  return count > 0 ? text : "\n  The change is in " + annotation_files(sources);
}

}  // namespace cairn
