#include "engine/train/left_out.h"

#include <ranges>
#include <set>

#include <nlohmann/json.hpp>

#include "engine/io/text.h"
#include "engine/train/storage.h"

namespace cairn {

void to_json(nlohmann::ordered_json& json, const DamagedItem& damage) {
  json = {{"iteration", damage.iteration},
          {"image", damage.name},
          {"width", damage.width},
          {"height", damage.height},
          {"cause", damage.cause}};
}

void from_json(const nlohmann::ordered_json& json, DamagedItem& damage) {
  damage = {json.at("iteration"), json.at("image"), json.at("width"), json.at("height"), json.value("cause", "")};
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

ReadItem LeftOutItems::reader(int iteration, Damages& found) const {
  return [this, iteration, &found](const Item& item, const std::function<void()>& decode) {
    if (contains(item.path, iteration, found)) return false;
    try {
      decode();
      return true;
    } catch (const StorageError&) {
      throw;
    } catch (const InputError& error) {
      found.push_back({iteration, item.path.lexically_proximate(root_), item.width, item.height, error.what()});
      require_few(found);
    }
    return false;
  };
}

void LeftOutItems::patiently(const std::function<void()>& action) const { with_patience(patience_, action, give_up); }

bool LeftOutItems::contains(const fs::path& item, int iteration, const Damages& found) const {
  const std::scoped_lock lock(mutex_);
  if (since_.empty() && found.empty()) return false;
  const std::string name = item.lexically_proximate(root_);
  const auto known = since_.find(name);
  return (known != since_.end() && known->second <= iteration) ||
         std::ranges::contains(found, name, &DamagedItem::name);
}

void LeftOutItems::require_few(const Damages& more) const {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> fresh;
  for (const DamagedItem& damage : more) {
    if (!since_.contains(damage.name)) fresh.insert(damage.name);
  }
  if (fresh.empty() || since_.size() + fresh.size() <= most_) return;
  reject("more than {} files are damaged, the latest of them {}", most_, more.back().cause);
}

bool LeftOutItems::add(const DamagedItem& damage) {
  const std::scoped_lock lock(mutex_);
  const auto [known, is_new] = since_.try_emplace(damage.name, damage.iteration);
  const bool is_earlier = damage.iteration < known->second;
  known->second = std::min(known->second, damage.iteration);
  return is_new || is_earlier;
}

}  // namespace cairn
