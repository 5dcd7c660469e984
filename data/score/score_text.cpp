#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "data/score/score.h"

namespace cairn {
namespace {

nlohmann::ordered_json figure_json(const Figure& figure) {
  return figure ? nlohmann::ordered_json(*figure) : nlohmann::ordered_json();
}

std::string percent(const Figure& figure) { return figure ? fmt::format("{:.1f}", 100 * *figure) : "-"; }

// COCO's twelve figures make a row of the table, and any others a list.
std::string figures_line(const ScoreSet& set) {
  const bool is_row = set.names == kCocoFigures;
  std::string line = is_row ? fmt::format("{:<4}", set.kind) : fmt::format("{}:", set.kind);
  for (const auto& [name, figure] : std::views::zip(set.names, set.figures)) {
    line += is_row ? fmt::format("{:>7}", percent(figure)) : fmt::format(" {} {},", name, percent(figure));
  }
  if (!is_row) line.pop_back();
  return line + '\n';
}

// Classes without ground truth are left out.
std::string class_lines(const Scores& scores) {
  const auto line = [&](const auto& cell_of, std::string_view name) {
    std::string cells;
    for (const ScoreSet& set : scores.sets) {
      if (!set.per_class.empty()) cells += fmt::format("{:>{}}", cell_of(set), cells.empty() ? 7 : 9);
    }
    return fmt::format("{}  {}\n", cells, name);
  };
  std::string lines = '\n' + line([](const ScoreSet& set) { return fmt::format("{} AP", set.kind); }, "class");
  for (std::size_t i = 0; i < scores.classes.size(); ++i) {
    if (!scores.sets[0].per_class[i]) continue;
    lines += line([&](const ScoreSet& set) { return percent(set.per_class[i]); }, scores.classes[i]);
  }
  return lines;
}

}  // namespace

nlohmann::ordered_json to_json(const Scores& scores) {
  nlohmann::ordered_json json;
  for (const ScoreSet& set : scores.sets) {
    auto& of_set = json[std::string(set.kind)];
    for (const auto& [name, figure] : std::views::zip(set.names, set.figures))
      of_set[std::string(name)] = figure_json(figure);
    for (const auto& [name, ap] : std::views::zip(scores.classes, set.per_class))
      of_set["per_class"][name] = figure_json(ap);
  }
  if (scores.voc) {
    json["voc"] = {{"AP50_07", figure_json(scores.voc->ap50_07)}, {"AP50_12", figure_json(scores.voc->ap50_12)}};
  }
  return json;
}

std::string to_table(const Scores& scores) {
  std::string table = fmt::format("    {:>7}\n", fmt::join(kCocoFigures, ""));
  for (const ScoreSet& set : scores.sets) table += figures_line(set);
  if (scores.voc) {
    table += fmt::format("VOC AP50: {} by the 2007 rule, {} by the 2012 rule\n", percent(scores.voc->ap50_07),
                         percent(scores.voc->ap50_12));
  }
  return table + class_lines(scores);
}

}  // namespace cairn
