#include <algorithm>
#include <functional>
#include <ranges>

#include "tools/config/config.h"

namespace cairn {

std::vector<Polymorphic<Head>> Config::heads() const {
  return all_heads | std::views::filter([](const auto& head) { return head->is_used; }) |
         std::ranges::to<std::vector>();
}

Skeleton Config::skeleton() const {
  const auto found =
      std::ranges::find_if(all_heads, [](const auto& head) { return head->is_used && head->skeleton(); });
  return found == all_heads.end() ? Skeleton() : *(*found)->skeleton();
}

void resolve_heads(Config& config, const Dataset& train) {
  for (auto& head : config.all_heads) {
    if (head->is_used) head->fit(train, config.input);
  }
}

LoaderOptions with_heads(LoaderOptions options, const Config& config) {
  for (const auto& head : config.heads()) head->request_labels(options);
  return options;
}

Scores score_model(const Dataset& truth, std::span<const Detection> found, const Config& config) {
  const int limit = config.model.detections.limit;
  Scores scores = score(truth, found, limit);
  for (const auto& head : config.all_heads) {
    if (!head->is_used && std::ranges::none_of(found, std::bind_front(&Head::is_in, &*head))) continue;
    if (const auto set = head->score(truth, found, limit)) scores.sets.push_back(*set);
  }
  return scores;
}

}  // namespace cairn
