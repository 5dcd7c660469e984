#include "models/weights/fine_tuning.h"

#include <algorithm>
#include <cstdio>
#include <map>

#include <fmt/format.h>

namespace cairn {
namespace {

// The place of each wanted name among the trained ones, or -1.
std::vector<int> matches_of(const Vocabulary& names) {
  std::map<std::string_view, int> places;
  for (int place = 0; place < std::ssize(names.trained); ++place) places.emplace(names.trained[place], place);
  std::vector<int> matches;
  matches.reserve(names.wanted.size());
  for (const std::string& name : names.wanted) matches.push_back(places.contains(name) ? places.at(name) : -1);
  return matches;
}

Assignment assign_by_name(const Parameter& parameter, const std::vector<Vocabulary>& vocabularies) {
  Assignment assignment{&parameter, parameter.name};
  for (const Vocabulary& names : vocabularies) {
    for (const auto& [layer, each, background, weight_axis] : names.layers) {
      if (!parameter.name.contains(layer)) continue;
      for (const int match : matches_of(names)) {
        for (int row = 0; row < each; ++row) assignment.rows.push_back(match < 0 ? -1 : match * each + row);
      }
      const int named_rows = static_cast<int>(names.trained.size()) * each;
      if (background) assignment.rows.push_back(named_rows);
      assignment.tensor_rows = named_rows + background;
      assignment.axis = parameter.name.ends_with(".weight") ? weight_axis : 0;
    }
  }
  return assignment;
}

void report_matches(const fs::path& file, const Vocabulary& names) {
  if (names.trained == names.wanted) return;
  std::vector<std::string_view> kept;
  std::vector<std::string_view> fresh;
  if (std::ranges::any_of(names.layers, &NamedRows::background)) kept = {"the background"};
  const std::vector<int> matches = matches_of(names);
  for (std::size_t i = 0; i < matches.size(); ++i) (matches[i] < 0 ? fresh : kept).push_back(names.wanted[i]);
  fmt::print(stderr, "{} has other {}, {} in all\n", file.string(), names.things, names.trained.size());
  if (!kept.empty()) fmt::print(stderr, "  kept: {}\n", fmt::join(kept, ", "));
  if (!fresh.empty()) fmt::print(stderr, "  starting fresh: {}\n", fmt::join(fresh, ", "));
}

}  // namespace

void load_by_name(Weights& weights, const TensorFile& file, const std::vector<Vocabulary>& vocabularies,
                  std::vector<std::string_view> skipped) {
  skipped.push_back(kOptimizerPrefix);
  const auto is_skipped = [&](const std::string& name) {
    return std::ranges::any_of(skipped, [&](std::string_view prefix) { return name.starts_with(prefix); });
  };
  std::vector<Assignment> assignments;
  for (const Parameter& parameter : weights.layout().entries()) {
    if (!is_skipped(parameter.name)) assignments.push_back(assign_by_name(parameter, vocabularies));
  }
  load_tensors(weights, file, assignments, is_skipped);
  for (const Vocabulary& names : vocabularies) report_matches(file.path(), names);
}

}  // namespace cairn
