#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "data/score/score.h"

namespace cairn {
namespace {

nlohmann::ordered_json figure_json(const Figure& figure) {
  return figure ? nlohmann::ordered_json(*figure) : nlohmann::ordered_json();
}

nlohmann::ordered_json coco_json(const CocoScores& scores, const std::vector<std::string>& classes) {
  nlohmann::ordered_json json;
  for (std::size_t i = 0; i < scores.figures.size(); ++i) {
    json[std::string(CocoScores::kNames[i])] = figure_json(scores.figures[i]);
  }
  auto& per_class = json["per_class"] = nlohmann::ordered_json::object();
  for (std::size_t i = 0; i < classes.size(); ++i) per_class[classes[i]] = figure_json(scores.per_class[i]);
  return json;
}

std::string percent(const Figure& figure) { return figure ? fmt::format("{:.1f}", 100 * *figure) : "-"; }

std::string figures_line(std::string_view name, const CocoScores& scores) {
  std::string line = fmt::format("{:<4}", name);
  for (const Figure& figure : scores.figures) line += fmt::format("{:>7}", percent(figure));
  return line + '\n';
}

// Classes without ground truth are left out.
std::string class_lines(const Scores& scores) {
  std::string lines = fmt::format("\n{:>7}{}  class\n", "box AP", scores.mask ? "  mask AP" : "");
  for (std::size_t i = 0; i < scores.classes.size(); ++i) {
    if (!scores.box.per_class[i]) continue;
    lines += fmt::format("{:>7}", percent(scores.box.per_class[i]));
    if (scores.mask) lines += fmt::format("{:>9}", percent(scores.mask->per_class[i]));
    lines += fmt::format("  {}\n", scores.classes[i]);
  }
  return lines;
}

}  // namespace

nlohmann::ordered_json to_json(const Scores& scores) {
  nlohmann::ordered_json json;
  json["box"] = coco_json(scores.box, scores.classes);
  if (scores.mask) json["mask"] = coco_json(*scores.mask, scores.classes);
  for (std::size_t i = 0; scores.keypoints && i < KeypointScores::kNames.size(); ++i) {
    json["keypoints"][std::string(KeypointScores::kNames[i])] = figure_json(scores.keypoints->figures[i]);
  }
  if (const auto& charts = scores.densepose) {
    json["densepose"] = {{"part_accuracy", figure_json(charts->part_accuracy)},
                         {"uv_error", figure_json(charts->uv_error)}};
  }
  if (scores.voc) {
    json["voc"] = {{"AP50_07", figure_json(scores.voc->ap50_07)}, {"AP50_12", figure_json(scores.voc->ap50_12)}};
  }
  return json;
}

std::string to_table(const Scores& scores) {
  std::string table = "    ";
  for (const std::string_view name : CocoScores::kNames) table += fmt::format("{:>7}", name);
  table += '\n' + figures_line("box", scores.box);
  if (scores.mask) table += figures_line("mask", *scores.mask);
  if (scores.keypoints) {
    table += "keypoints:";
    for (std::size_t i = 0; i < KeypointScores::kNames.size(); ++i) {
      table +=
          fmt::format("{} {} {}", i > 0 ? "," : "", KeypointScores::kNames[i], percent(scores.keypoints->figures[i]));
    }
    table += '\n';
  }
  if (const auto& charts = scores.densepose) {
    table += fmt::format("DensePose: part accuracy {}, UV error {}\n", percent(charts->part_accuracy),
                         percent(charts->uv_error));
  }
  if (scores.voc) {
    table += fmt::format("VOC AP50: {} by the 2007 rule, {} by the 2012 rule\n", percent(scores.voc->ap50_07),
                         percent(scores.voc->ap50_12));
  }
  return table + class_lines(scores);
}

}  // namespace cairn
