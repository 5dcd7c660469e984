#include "tools/cli/starter.h"

#include <ranges>

#include <fmt/format.h>

#include "data/survey.h"
#include "engine/config/setting.h"
#include "tools/config/keys.h"

namespace cairn {
namespace {

class CommentedYaml {
 public:
  // Users' text goes into values only, never into a comment.
  void add(const std::string& line, std::string_view comment = "") {
    text += comment.empty() ? line + "\n" : fmt::format("{:<44}  # {}\n", line, comment);
  }

  std::string text;
};

// A leading ~ would mean the home folder.
std::string yaml_path(const fs::path& path) {
  return yaml_text(path.string().starts_with('~') ? "./" + path.string() : path.string());
}

void add_sources(CommentedYaml& yaml, std::string_view key, const std::vector<Source>& sources) {
  if (sources.empty()) return;
  yaml.add(fmt::format("  {}:", key));
  const std::string indent = sources.size() == 1 ? "    " : "      ";
  for (const Source& source : sources) {
    yaml.add((sources.size() == 1 ? indent : "    - ") + "annotations: " + yaml_path(source.annotations));
    yaml.add(indent + "images: " + yaml_path(source.images));
    if (!source.names.empty()) yaml.add(indent + "names: " + yaml_path(source.names));
    if (!source.list.empty()) yaml.add(indent + "list: " + yaml_path(source.list));
    if (!source.other_list.empty()) {
      yaml.add(indent + "other_list: " + yaml_path(source.other_list), "new images are divided between the two");
    }
  }
}

// The side of a middling object of the class with the smallest ones, as a fraction of its image's shorter side.
double small_object_share(const Dataset& dataset) {
  std::vector<std::vector<double>> shares(dataset.classes.size());
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      if (!object.trainable()) continue;
      shares[object.label].push_back(std::sqrt(object.box.area()) / std::min(record.size.width, record.size.height));
    }
  }
  double least = 1;
  for (std::vector<double>& of_class : shares) {
    if (of_class.empty()) continue;
    const auto middle = of_class.begin() + std::ssize(of_class) / 2;
    std::ranges::nth_element(of_class, middle);
    least = std::min(least, *middle);
  }
  return least;
}

// On a CPU, the smallest images in which small objects still have 24 pixels.
int choose_short_side(const Situation& situation, double share) {
  if (situation.cards > 0) return 800;
  return 32 * static_cast<int>(std::clamp(std::ceil(24 / share / 32), 8.0, 16.0));
}

void add_input(CommentedYaml& yaml, const Situation& situation, int side) {
  yaml.add("\ninput:");
  const std::vector<int> sides = situation.cards > 0 ? InputOptions().short_side : std::vector{side - 32, side};
  yaml.add(fmt::format("  short_side: [{}]", fmt::join(sides, ", ")),
           "larger images are slower and show smaller objects");
  yaml.add(fmt::format("  test_short_side: {}", side));
  yaml.add(fmt::format("  max_side: {}", side * 5 / 3));
  std::string_view no_flip;
  for (const auto& [head, advice] : situation.heads) no_flip = advice.no_flip.empty() ? no_flip : advice.no_flip;
  yaml.add(no_flip.empty() ? "  flip: 0.5" : "  flip: 0",
           no_flip.empty() ? "0 where left and right differ, as in text" : no_flip);
  if (!situation.trained) return;
  const InputOptions& input = situation.trained->input;
  yaml.add(fmt::format("  order: {}", input.order == ChannelOrder::rgb ? "rgb" : "bgr"), "as model.weights needs");
  yaml.add(fmt::format("  mean: [{}]", fmt::join(input.mean, ", ")));
  yaml.add(fmt::format("  std: [{}]", fmt::join(input.std, ", ")));
}

ModelOptions choose_model(const Situation& situation, double small_side) {
  const bool on_cpu = situation.cards == 0;
  ModelOptions model;
  if (situation.trained) {
    model = situation.trained->model;
  } else {
    if (on_cpu) {
      model.fpn_channels = 64;
      model.box.hidden = 256;
    }
    const double first = small_side < 12 ? 8 : on_cpu || small_side < 24 ? 16 : 32;
    model.rpn.anchor_sizes = {first, 2 * first, 4 * first, 8 * first, 16 * first};
  }
  model.detections.limit =
      std::clamp(static_cast<int>(round_up(most_objects(situation.train) * 5 / 4, 100)), 100, 2000);
  const int proposals = std::max(on_cpu ? 300 : 1000, 3 * model.detections.limit);
  model.rpn.post_nms = model.rpn.test_post_nms = proposals;
  model.rpn.pre_nms = model.rpn.test_pre_nms = 2 * proposals;
  model.box.samples = on_cpu ? 128 : 512;
  return model;
}

void add_model(CommentedYaml& yaml, const Situation& situation, ModelOptions model) {
  yaml.add("\nmodel:");
  if (situation.trained) {
    yaml.add("  weights: " + yaml_path(situation.weights), "the depth and widths below are this model's");
    yaml.add("  backbone: " + show_mapping(backbone_keys(model.backbone)));
  } else if (situation.backbone.value_or("resnet") == "resnet") {
    const std::string depth = situation.depth.value_or(situation.cards == 0 ? "18" : "50");
    yaml.add("  backbone:");
    yaml.add(fmt::format("    depth: {}", depth), "18, 34, 50, 101 or 152; change the weights with it");
    yaml.add(fmt::format("    weights: \"hf://timm/resnet{}.tv_in1k\"", depth), "from ImageNet; downloaded once");
  }
  yaml.add(fmt::format("  fpn: {{channels: {}}}", model.fpn_channels));
  yaml.add("  rpn:");
  yaml.add(fmt::format("    anchor_sizes: [{}]", fmt::join(model.rpn.anchor_sizes, ", ")),
           "cairn check compares these with the objects");
  yaml.add(fmt::format("    aspect_ratios: [{}]", fmt::join(model.rpn.aspect_ratios, ", ")));
  yaml.add(fmt::format("    pre_nms: {0}\n    post_nms: {1}\n    test_pre_nms: {0}\n    test_post_nms: {1}",
                       model.rpn.pre_nms, model.rpn.post_nms));
  yaml.add("  box:");
  yaml.add(fmt::format("    stage_ious: [{}]", fmt::join(model.box.stage_ious, ", ")),
           "[0.5, 0.6, 0.7] is Cascade R-CNN");
  yaml.add(fmt::format("    samples: {}\n    hidden: {}", model.box.samples, model.box.hidden));
  if (model.box.legacy_align) yaml.add("    legacy_align: true");
  for (const auto& [head, advice] : situation.heads) {
    ConvStack size = situation.cards == 0 ? advice.small : head->size;
    for (const auto& trained : situation.trained.value_or(Config()).heads()) {
      if (trained->facts.name == head->facts.name) size = trained->size;
    }
    yaml.add(fmt::format("  {}: {{convs: {}, channels: {}}}", head->facts.name, size.convs, size.channels),
             "null leaves this head out, which is faster");
  }
  yaml.add(fmt::format("  detections: {{limit: {}}}", model.detections.limit), "in one image");
}

void add_schedule(CommentedYaml& yaml, const Situation& situation) {
  const bool on_cpu = situation.cards == 0;
  const int batch = situation.batch.value_or(on_cpu ? 2 : std::max(4, 2 * situation.cards));
  const Index steps = ceil_div(situation.images, batch);  // of an epoch
  const Index usual =
      round_up(on_cpu ? std::clamp<Index>(5 * steps, 400, 2000) : std::max<Index>(12 * steps, 1500), 100);
  const Index iterations =
      situation.epochs ? std::lround(*situation.epochs * steps) : situation.iterations.value_or(usual);
  yaml.add("\nsolver:");
  yaml.add(fmt::format("  batch: {}", batch));
  yaml.add(fmt::format("  iterations: {}", std::max<Index>(iterations, 1)),
           fmt::format("{:.3g} epochs; more usually give a better model", 1.0 * iterations / steps));
  if (on_cpu) yaml.add("  lr: 0.02");
  if (on_cpu || std::ranges::any_of(situation.heads | std::views::values, &Head::Advice::needs_clipping)) {
    yaml.add(fmt::format("  clip_norm: {}", on_cpu ? 3 : 10), "keeps a short run from diverging");
  }
  if (situation.data.val.empty()) return;
  yaml.add("\nvalidate:");
  yaml.add(fmt::format("  every: {}", std::max<Index>(iterations / (on_cpu ? 4 : 10), 1)),
           "iterations; the best model is kept");
  if (situation.heads.empty()) return;
  const Head::Facts& last = situation.heads.back().first->facts;
  if (!last.metrics.empty())
    yaml.add("  metric: box.AP", fmt::format("picks it; or {}.{}", last.name, last.metrics[0]));
}

}  // namespace

std::string starter_yaml(const Situation& situation) {
  CommentedYaml yaml;
  yaml.add(fmt::format("# Written by cairn init, for {}. docs/configuration.md describes every key.",
                       situation.cards == 0 ? "a run of minutes on a CPU" : "training on GPUs"));
  yaml.add("data:");
  yaml.add("  root: " + yaml_path(situation.data.root), "the paths below start here");
  add_sources(yaml, "train", situation.data.train);
  add_sources(yaml, "val", situation.data.val);
  yaml.add("  classes:", "objects of other names are left out");
  for (const std::string& name : situation.data.classes) yaml.add("    - " + yaml_text(name));

  const double share = small_object_share(situation.train);
  const int side = choose_short_side(situation, share);
  add_input(yaml, situation, side);
  add_model(yaml, situation, choose_model(situation, share * side));
  add_schedule(yaml, situation);
  return yaml.text;
}

}  // namespace cairn
