#include "tools/train/damaged_images.h"

#include <set>

#include <nlohmann/json.hpp>

#include "data/loader.h"
#include "engine/error.h"
#include "tools/train/storage.h"

namespace cairn {

void to_json(nlohmann::ordered_json& json, const DamagedImage& damage) {
  json = {{"iteration", damage.iteration}, {"image", damage.image}, {"cause", damage.cause}};
}

void from_json(const nlohmann::ordered_json& json, DamagedImage& damage) {
  damage = {json.value("iteration", 0), json.value("image", ""), json.value("cause", "")};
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
    found.push_back({iteration, name_of(record), error.what()});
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
