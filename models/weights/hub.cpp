#include "models/weights/hub.h"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <ranges>

#include "engine/io/error.h"
#include "models/weights/hub_cache.h"

namespace cairn {
namespace {

constexpr std::string_view kScheme = "hf://";
constexpr const char* kHubWeights = "model.safetensors";
constexpr const char* kHubDescription = "config.json";

// Names between slashes, none of which can lead out of the cache.
bool is_hub_path(std::string_view path) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return !path.empty() && std::ranges::all_of(std::views::split(path, '/'), [&](auto name) {
    return !name.empty() && name[0] != '.' && std::ranges::all_of(name, allowed);
  });
}

HubFile parse_hub_source(const std::string& source) {
  const std::string model = source.substr(kScheme.size());
  const std::size_t at = model.find('@');
  HubFile file{model.substr(0, at), at == std::string::npos ? "main" : model.substr(at + 1), kHubWeights};
  if (std::ranges::count(file.repository, '/') != 1 || !is_hub_path(file.repository) || !is_hub_path(file.revision)) {
    reject("{}: expected hf://OWNER/NAME or hf://OWNER/NAME@REVISION", source);
  }
  return file;
}

class HubModel {
 public:
  explicit HubModel(const std::string& source) : wanted_(parse_hub_source(source)) {
    // A cached branch is not asked about again, so that a run's ranks, restarts and replays start from the same
    // weights.
    commit_ = cache_.commit_of(wanted_.revision);
    if (!commit_ || cache_.holds(*commit_, kHubWeights)) return;
    if (fs::exists(snapshot_file())) fmt::print(stderr, "warning: {} is damaged\n", snapshot_file().string());
    commit_.reset();
  }

  std::optional<fs::path> find() const {
    if (commit_) return snapshot_file();
    const fs::path copy = settings_.manual_copies / wanted_.repository / kHubWeights;
    return wanted_.revision == "main" && fs::exists(copy) ? std::optional(copy) : std::nullopt;
  }

  // Returns the place of the weights, and puts the description beside it.
  fs::path describe() {
    const std::optional<fs::path> found = find();
    const WithoutNetwork without_network = found ? WithoutNetwork::give_up : WithoutNetwork::retry;
    try {
      if (!commit_) {
        lacking_ = look_up(settings_, wanted_, without_network);
        if (!lacking_) reject("{} has no {} at revision {}", wanted_.repository, kHubWeights, wanted_.revision);
        commit_ = lacking_->revision;
      }
      add_description(without_network);
      return snapshot_file();
    } catch (const InputError& error) {
      if (!found) throw;
      fmt::print(stderr, "warning: {}\nUsing {}, which the hub could not confirm\n", error.what(), found->string());
      lacking_.reset();
      return *found;
    }
  }

  fs::path fetch() {
    fs::path path = describe();
    if (lacking_) {
      cache_.add(*lacking_);
      cache_.record_commit(wanted_.revision, *commit_);
    }
    return path;
  }

 private:
  fs::path snapshot_file() const { return cache_.snapshot(*commit_) / kHubWeights; }

  void add_description(WithoutNetwork without_network) const {
    if (cache_.holds(*commit_, kHubDescription) || cache_.is_known_missing(*commit_, kHubDescription)) return;
    if (const auto file = look_up(settings_, {wanted_.repository, *commit_, kHubDescription}, without_network)) {
      cache_.add(*file);
    } else {
      cache_.record_missing(*commit_, kHubDescription);
    }
  }

  HubFile wanted_;
  HubSettings settings_ = HubSettings::from_environment();
  HubCache cache_{settings_, wanted_.repository};
  std::optional<std::string> commit_;
  std::optional<HubFile> lacking_;  // the weights, where they must be downloaded
};

}  // namespace

fs::path fetch_weights(const std::string& source) {
  return source.starts_with(kScheme) ? HubModel(source).fetch() : fs::path(source);
}

std::optional<fs::path> find_weights(const std::string& source) {
  return source.starts_with(kScheme) ? HubModel(source).find() : fs::path(source);
}

std::optional<fs::path> fetch_description(const std::string& source) {
  return description_beside(source.starts_with(kScheme) ? HubModel(source).describe() : fs::path(source));
}

std::optional<fs::path> description_beside(const fs::path& weights) {
  // Beside a file of another name, a config.json may describe anything.
  const fs::path path = weights.parent_path() / kHubDescription;
  return weights.filename() == kHubWeights && fs::exists(path) ? std::optional(path) : std::nullopt;
}

}  // namespace cairn
