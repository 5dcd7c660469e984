#include "tools/train/damaged_images.h"

#include <ranges>
#include <set>

#include <nlohmann/json.hpp>

#include "data/loader/loader.h"
#include "data/text.h"
#include "engine/io/error.h"
#include "tools/train/storage.h"

namespace cairn {

void to_json(nlohmann::ordered_json& json, const DamagedImage& damage) {
  json = {{"iteration", damage.iteration},
          {"image", damage.image},
          {"width", damage.size.width},
          {"height", damage.size.height},
          {"cause", damage.cause}};
}

void from_json(const nlohmann::ordered_json& json, DamagedImage& damage) {
  damage = {json.at("iteration"), json.at("image"), {json.at("width"), json.at("height")}, json.value("cause", "")};
}

Damages read_damages(const fs::path& file) {
  if (!fs::exists(file)) return {};
  const std::string bytes = read_file(file);
  const std::string_view text = utf8_text(bytes, file);
  Damages damages;
  for (const auto& [index, line] : text | std::views::split('\n') | std::views::enumerate) {
    if (trim(std::string_view(line), " \t\r").empty()) continue;
    try {
      damages.push_back(nlohmann::ordered_json::parse(std::string_view(line)));
    } catch (const nlohmann::ordered_json::exception& error) {
      // A power cut can leave half a line at the end. No editor has then been at the file.
      const bool is_torn =
          line.end() == text.end() && !nlohmann::ordered_json::accept(std::string_view(line)) && !text.contains('\r');
      if (!is_torn) reject("{}: line {}: {}", file.string(), index + 1, error.what());
    }
  }
  return damages;
}

ImageReader::ImageReader(const Config& config, std::size_t images)
    : root_(config.data.root),
      order_(config.input.order),
      patience_(storage_patience(config.watchdog.seconds)),
      most_(std::max<std::size_t>(2, images * 3 / 100)) {}

std::optional<Image> ImageReader::read(const ImageRecord& record, int iteration, Damages& found) const {
  if (is_left_out(record, iteration, found)) return {};
  try {
    return read_image(record, order_);
  } catch (const StorageError&) {
    throw;
  } catch (const InputError& error) {
    found.push_back({iteration, name_of(record), record.size, error.what()});
    require_few(found);
  }
  return {};
}

void ImageReader::patiently(const std::function<void()>& action) const { with_patience(patience_, action, give_up); }

bool ImageReader::is_left_out(const ImageRecord& record, int iteration, const Damages& found) const {
  const std::scoped_lock lock(mutex_);
  if (since_.empty() && found.empty()) return false;
  const std::string name = name_of(record);
  const auto known = since_.find(name);
  return (known != since_.end() && known->second <= iteration) ||
         std::ranges::contains(found, name, &DamagedImage::image);
}

void ImageReader::require_few(const Damages& more) const {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> fresh;
  for (const DamagedImage& damage : more) {
    if (!since_.contains(damage.image)) fresh.insert(damage.image);
  }
  if (fresh.empty() || since_.size() + fresh.size() <= most_) return;
  reject("more than {} images are damaged, the latest of them {}", most_, more.back().cause);
}

bool ImageReader::leave_out(const DamagedImage& damage) {
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = since_.try_emplace(damage.image, damage.iteration);
  const bool is_earlier = damage.iteration < known->second;
  known->second = std::min(known->second, damage.iteration);
  return is_new || is_earlier;
}

}  // namespace cairn
