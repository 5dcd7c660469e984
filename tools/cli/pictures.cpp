#include "tools/cli/pictures.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "data/draw/draw.h"
#include "data/formats/results.h"
#include "engine/io/console.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

fs::path picture_name(const fs::path& image) {
  return image.filename().concat(has_writable_extension(image) ? "" : ".jpg");
}

// That name itself, or with the number of a repeat.
bool is_named_after(const fs::path& picture, const fs::path& name) {
  const std::string stem = picture.stem();
  const std::string unnumbered = stem.substr(0, stem.find_last_not_of("0123456789") + 1);
  return picture.filename() == name ||
         (picture.extension() == name.extension() && unnumbered == name.stem().string() + "-");
}

// The images of a folder that have no signature.
class UnsignedImages {
 public:
  UnsignedImages(const fs::path& folder, const Config& config) : folder_(folder), config_(config) {
    for (const auto& entry : fs::directory_iterator(folder)) {
      if (!has_image_extension(entry.path()) || !entry.is_regular_file() || kPredicted.is_on(entry.path())) continue;
      names_.insert(entry.path().filename());
      by_size_.emplace(entry.file_size(), entry.path());
    }
  }

  bool empty() const { return by_size_.empty(); }

  // Moves those that are this image's picture to `pictures`, and says whether there was one.
  bool take_picture(const fs::path& image, std::span<const Detection> detections) {
    const fs::path name = picture_name(image);
    std::error_code absent;
    if (empty() || !names_.contains(name) || fs::equivalent(image, folder_ / name, absent) || absent) return false;
    try {
      const std::string bytes =
          picture_of(image, read_image(image, ChannelOrder::bgr, PixelRange{}), detections, config_);
      if (bytes == read_file(image)) return false;  // a copy of the image could be anybody's
      const std::size_t before = pictures.size();
      for (auto [one, end] = by_size_.equal_range(bytes.size()); one != end;) {
        const bool same = is_named_after(one->second, name) && read_file(one->second) == bytes;
        if (same) pictures.push_back(one->second);
        one = same ? by_size_.erase(one) : std::next(one);
      }
      return pictures.size() > before;
    } catch (const InputError&) {
      return false;
    }
  }

  std::vector<fs::path> rest() const { return std::ranges::to<std::vector>(by_size_ | std::views::values); }

  std::vector<fs::path> pictures;

 private:
  fs::path folder_;
  const Config& config_;
  std::set<fs::path> names_;
  std::multimap<std::uintmax_t, fs::path> by_size_;
};

}  // namespace

std::vector<std::string> picture_names(std::span<const fs::path> images) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  std::map<fs::path, int> repeats;
  for (const fs::path& image : images) {
    const fs::path name = picture_name(image);
    std::string unique = name;
    while (!taken.insert(unique).second) {
      unique = fmt::format("{}-{}{}", name.stem().string(), ++repeats[name] + 1, name.extension().string());
    }
    names.push_back(std::move(unique));
  }
  return names;
}

std::string picture_of(const fs::path& image, const Image& pixels, std::span<const Detection> detections,
                       const Config& config) {
  return encode_image(picture_name(image), draw_detections(pixels, detections, config.data.classes, config.skeleton()));
}

void warn_of_hidden_images(std::span<const fs::path> images, const Config& config) try {
  const PixelRange& range = config.input.range;
  const fs::path hidden = find_hidden_image(images, range);
  if (hidden.empty()) return;
  say(
      fmt::format("warning: the model reads values from {:g} to {:g}, so it sees {} as nearly blank. "
                  "--set input.range=each scales each image by its own values",
                  range.low, range.keeps_high_bytes() ? 65535 : range.high, hidden.string()));
} catch (const StorageError&) {
  return;  // it is named when its turn comes
}

std::vector<fs::path> find_old_pictures(const fs::path& results, std::span<const fs::path> images,
                                        const Config& config) {
  if (!fs::is_regular_file(results) || !holds_predictions(results)) return {};
  UnsignedImages candidates(results.parent_path(), config);
  if (candidates.empty()) return {};

  std::multimap<fs::path, const fs::path*> by_name;
  for (const fs::path& image : images) by_name.emplace(picture_name(image), &image);
  std::set<fs::path> folders;
  for_each_prediction(results, config.data.classes, [&](const fs::path& image, std::span<const Detection> found) {
    folders.insert(image.parent_path());
    if (fs::exists(image) && candidates.take_picture(image, found)) return;
    for (auto [one, end] = by_name.equal_range(picture_name(image)); one != end; ++one) {
      if (candidates.take_picture(*one->second, found)) return;
    }
  });
  // The results do not name the images in which nothing was found.
  for (const fs::path& image : images) candidates.take_picture(image, {});
  for (const fs::path& picture : candidates.rest()) {
    for (const fs::path& folder : folders) candidates.take_picture(folder / picture.filename(), {});
  }
  return std::move(candidates.pictures);
}

}  // namespace cairn
