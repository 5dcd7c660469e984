#include "tools/config/keys.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "engine/config/forms.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

using enum OnResume;

struct PixelRangeForm {
  using enum PixelRange::Kind;
  ChoiceForm<PixelRange::Kind> kinds{{{"auto", unset}, {"each", each}, {"8bit", eight_bit}, {"full", full}}};

  PixelRange read(const Setting& setting) const {
    const auto named = [&](const auto& choice) { return choice.first == setting.value.Scalar(); };
    if (std::ranges::any_of(kinds.choices, named)) return {kinds.read(setting)};
    if (!setting.value.IsSequence()) setting.expect("[low, high], or one of auto, each, 8bit, full");
    const std::vector<double> ends = ListForm<double>{{-1e301, 1e301}, 2, 2}.read(setting);
    if (ends[0] >= ends[1]) setting.expect("[low, high], with low below high");
    return {fixed, ends[0], ends[1]};
  }
  std::string show(const PixelRange& range) const {
    return range.kind == fixed ? ListForm<double>::show({range.low, range.high}) : kinds.show(range.kind);
  }
};

// Saved configs and models name these even where they are null, and must open in a build that lacks one.
constexpr std::array kReleasedHeads{"model.mask", "model.keypoints", "model.densepose"};
constexpr const char* kBackboneType = "model.backbone.type";

constexpr Range kFraction{0, 1};
constexpr Range kPositive{1, 1e9, 1};
constexpr Range kSide{32, 8192, 1};
constexpr Range kChannels{1, 8192, 1};
constexpr Range kBoxes{1, 65536, 1};

void apply_to(const std::vector<Key>& keys, const Setting& setting) {
  bool is_section = setting.key.empty();
  for (const Key& key : keys) {
    if (key.name == setting.key || std::ranges::contains(key.fields, setting.key, &KeyRule::name))
      return key.read(setting);
    is_section = is_section || key.name.starts_with(setting.key + ".");
  }
  if (!is_section) {
    if (setting.is_null() && std::ranges::contains(kReleasedHeads, setting.key)) return;
    if (setting.key == "base") reject("{}: only a config file can have a base", setting.place());
    reject("{}: unknown key {}; the nearest is {}", setting.place(), setting.key, nearest_key(setting.key));
  }
  for (const Setting& child : setting.children()) apply_to(keys, child);
}

std::vector<KeyRule> rules_of(const std::vector<Key>& keys) {
  std::vector<KeyRule> rules;
  for (const Key& key : keys) {
    rules.push_back({key.name, key.on_resume});
    rules.append_range(key.fields);
  }
  return rules;
}

std::vector<Key> source_keys(const KeyRule& whole, Source& source) {
  const auto& [name, rule] = whole;
  const PathForm as_given{&Setting::path};
  return {key(name + ".annotations", rule, source.annotations, as_given),
          key(name + ".images", rule, source.images, as_given), key(name + ".list", rule, source.list, as_given),
          key(name + ".other_list", rule, source.other_list, as_given),
          key(name + ".names", rule, source.names, as_given)};
}

void read_sources(const KeyRule& whole, std::vector<Source>& sources, const Setting& setting) {
  const std::string& name = whole.name;
  const YAML::Node& value = setting.value;
  const bool complete = value.IsMap() && value["annotations"] && value["images"];
  if (setting.key == name && (complete || !value.IsMap())) {
    sources.clear();
    for (const Setting& item : setting.items()) apply_to(source_keys(whole, sources.emplace_back()), item);
  } else {
    if (sources.size() > 1) reject("{}: {} has several sources, so give it whole", setting.place(), name);
    sources.resize(1);
    apply_to(source_keys(whole, sources[0]), setting);
  }
  std::erase_if(sources, [](const Source& s) { return s.annotations.empty() && s.images.empty() && s.list.empty(); });
}

// Paths below the root are shown relative to it, so that data can move by a change of the root alone.
std::string show_sources(const KeyRule& whole, std::vector<Source> sources, const fs::path& root) {
  const auto show = [&](Source source) {
    for (fs::path* path : {&source.annotations, &source.images, &source.list, &source.other_list, &source.names}) {
      const fs::path relative = path->lexically_relative(root);
      if (!relative.empty() && *relative.begin() != ".." && *relative.begin() != "~") *path = relative;
    }
    return show_mapping(source_keys(whole, source));
  };
  if (sources.empty()) return "null";
  return sources.size() == 1 ? show(sources[0]) : show_list(sources, show);
}

Key sources_key(const std::string& name, OnResume rule, std::vector<Source>& sources, const fs::path& root) {
  const KeyRule whole{name, rule};
  Source any;
  return {name, rule, [whole, &sources](const Setting& setting) { read_sources(whole, sources, setting); },
          [whole, &sources, &root] { return show_sources(whole, sources, root); }, rules_of(source_keys(whole, any))};
}

std::vector<Key> head_keys(Polymorphic<Head>& head) {
  const std::string_view name = head->facts.name;
  std::vector keys{key(fmt::format("model.{}.convs", name), refused, head->size.convs, Whole{{0, 16, 1}}),
                   key(fmt::format("model.{}.channels", name), refused, head->size.channels, Whole{kChannels})};
  keys.append_range(head->more_keys());
  return keys;
}

// Null leaves the head out, and any key below it adds the head.
Key head_key(Polymorphic<Head>& head, std::size_t row) {
  const std::string name = fmt::format("model.{}", head->facts.name);
  const auto read = [name, row, &head](const Setting& setting) {
    head->is_used = setting.key != name || !setting.is_null();
    if (head->is_used) return apply_to(head_keys(head), setting);
    head = make_heads()[row];
  };
  return {name,
          refused,
          read,
          [&head] { return head->is_used ? show_mapping(head_keys(head)) : "null"; },
          rules_of(head_keys(head)),
          [&head] { return head->is_used ? head_keys(head) : std::vector<Key>{}; }};
}

// Another type starts from its own defaults.
Key backbone_type_key(Polymorphic<Backbone>& backbone) {
  const auto read = [&backbone](const Setting& setting) {
    ChoiceForm<Polymorphic<Backbone>> form;
    for (const auto& one : all_backbones()) form.choices.emplace_back(one->type(), one);
    if (const auto chosen = form.read(setting); chosen->type() != backbone->type()) backbone = chosen;
  };
  return {kBackboneType, refused, read, [&backbone] { return backbone->type(); }};
}

// The type decides which other keys there are, so it is read first, wherever it stands.
void choose_backbone(Polymorphic<Backbone>& backbone, const Setting& setting) {
  if (setting.key == kBackboneType) return backbone_type_key(backbone).read(setting);
  if (!setting.key.empty() && !std::string_view(kBackboneType).starts_with(setting.key + ".")) return;
  for (const Setting& child : setting.children()) choose_backbone(backbone, child);
}

// A key that takes the place of `other` when it is set.
template <class Other>
Key instead_of(std::optional<Other>& other, Key key) {
  key.read = [&other, read = key.read](const Setting& setting) {
    read(setting);
    if (!setting.is_null()) other.reset();
  };
  return key;
}

ChoiceForm<std::string> metric_form(const Config& config) {
  ChoiceForm<std::string> form;
  const auto add = [&](std::string_view kind, const std::vector<std::string_view>& figures) {
    for (const std::string_view figure : figures) {
      const std::string name = fmt::format("{}.{}", kind, figure);
      form.choices.emplace_back(name, name);
    }
  };
  add("box", kCocoFigures);
  for (const auto& head : config.all_heads) add(head->facts.name, head->facts.metrics);
  add("voc", {"AP50_07", "AP50_12"});
  return form;
}

// Of every backbone.
std::vector<KeyRule> all_rules() {
  Config any;
  std::vector<KeyRule> rules = rules_of(keys_of(any));
  for (auto& backbone : all_backbones()) rules.append_range(rules_of(backbone->keys()));
  return rules;
}

}  // namespace

std::vector<Key> backbone_keys(Polymorphic<Backbone>& backbone) {
  std::vector<Key> keys = backbone->keys();
  keys.insert(keys.begin(), backbone_type_key(backbone));
  return keys;
}

std::vector<Key> keys_of(Config& config) {
  DataOptions& data = config.data;
  InputOptions& input = config.input;
  ModelOptions& model = config.model;
  SolverOptions& solver = config.solver;
  std::vector<Key> keys{
      key("seed", applied, config.seed, NumberForm<std::uint32_t>{{0, std::numeric_limits<std::uint32_t>::max(), 1}}),
      key("device", applied, config.device,
          ChoiceForm<DeviceChoice>{
              {{"auto", DeviceChoice::automatic}, {"cpu", DeviceChoice::cpu}, {"cuda", DeviceChoice::cuda}}}),
      key("precision", rescored, config.precision,
          ChoiceForm<Precision>{
              {{"auto", Precision::automatic}, {"fp32", Precision::fp32}, {"bf16", Precision::bf16}}}),

      // The training data may move. What it holds is compared with the checkpoint's fingerprint.
      key("data.root", harmless, data.root, PathForm{}),
      sources_key("data.train", harmless, data.train, data.root),
      sources_key("data.val", rescored, data.val, data.root),
      key("data.classes", refused, data.classes, NamesForm{}),
      key("data.skip_empty", applied, data.skip_empty, FlagForm{}),

      key("input.short_side", applied, input.short_side, ListForm<int>{kSide}),
      key("input.test_short_side", rescored, input.test_short_side, Whole{kSide}),
      key("input.max_side", rescored, input.max_side, Whole{kSide}),
      key("input.pad_to", rescored, input.pad_to, PaddingForm{}),
      key("input.flip", applied, input.flip, NumberForm<float>{kFraction}),
      key("input.vertical_flip", applied, input.augment.vertical_flip, NumberForm<float>{kFraction}),
      key("input.turn", applied, input.augment.turn, NumberForm<float>{kFraction}),
      key("input.colour_jitter", applied, input.augment.colour, NumberForm<float>{kFraction}),
      key("input.scale_jitter", applied, input.augment.scale, ListForm<float>{{0.05, 8}, 2, 2}),
      key("input.range", refused, input.range, PixelRangeForm{}),
      key("input.order", misread, input.order,
          ChoiceForm<ChannelOrder>{{{"rgb", ChannelOrder::rgb}, {"bgr", ChannelOrder::bgr}}}),
      key("input.mean", misread, input.mean, ColourForm{{0, 255}}),
      key("input.std", misread, input.std, ColourForm{{1, 255}}),

      key("model.weights", refused, config.weights, PathForm{}),
  };
  keys.append_range(backbone_keys(model.backbone));
  keys.append_range(std::array{
      key("model.backbone.weights", refused, config.backbone_weights, PathOrHubForm{}),
      key("model.fpn.channels", refused, model.fpn_channels, Whole{kChannels}),
      key("model.rpn.anchor_sizes", refused, model.rpn.anchor_sizes, ListForm<double>{{1, 8192}, 5, 5}),
      key("model.rpn.aspect_ratios", refused, model.rpn.aspect_ratios, ListForm<double>{{0.01, 100}, 1, 16}),
      key("model.rpn.samples", applied, model.rpn.samples, Whole{{1, 1e7, 1}}),
      key("model.rpn.positive_fraction", applied, model.rpn.positive_fraction, Real{kFraction}),
      key("model.rpn.pre_nms", applied, model.rpn.pre_nms, Whole{kBoxes}),
      key("model.rpn.post_nms", applied, model.rpn.post_nms, Whole{kBoxes}),
      key("model.rpn.test_pre_nms", rescored, model.rpn.test_pre_nms, Whole{kBoxes}),
      key("model.rpn.test_post_nms", rescored, model.rpn.test_post_nms, Whole{kBoxes}),
      key("model.box.stage_ious", applied, model.box.stage_ious, ListForm<double>{{0.01, 1}, 1, 3}),
      key("model.box.samples", applied, model.box.samples, Whole{kBoxes}),
      key("model.box.positive_fraction", applied, model.box.positive_fraction, Real{kFraction}),
      key("model.box.hidden", refused, model.box.hidden, Whole{kChannels}),
      key("model.box.smooth_l1", applied, model.box.smooth_l1, Real{{0, 100}}),
      key("model.box.legacy_align", refused, model.box.legacy_align, FlagForm{}),
  });
  for (auto [row, head] : std::views::enumerate(config.all_heads)) keys.push_back(head_key(head, row));
  keys.append_range(std::array{
      key("model.detections.min_score", rescored, model.detections.min_score, Real{kFraction}),
      key("model.detections.nms", rescored, model.detections.nms, Real{kFraction}),
      key("model.detections.limit", rescored, model.detections.limit, Whole{kBoxes}),

      key("solver.batch", applied, solver.batch, Whole{{1, 65536, 1}}),
      key("solver.accumulate", applied, solver.accumulate, Whole{{1, 65536, 1}}),
      instead_of(solver.epochs, key("solver.iterations", applied, solver.iterations, OrNull<Whole>{{kPositive}})),
      instead_of(solver.iterations, key("solver.epochs", applied, solver.epochs, OrNull<Real>{{{0.001, 1e6}}})),
      key("solver.optimizer", refused, solver.optimizer,
          ChoiceForm<UpdateRule>{{{"sgd", UpdateRule::sgd}, {"adamw", UpdateRule::adamw}}}),
      key("solver.lr", applied, solver.lr, OrNull<Real>{{{0, 1e30}}}),
      key("solver.momentum", applied, solver.momentum, Real{kFraction}),
      key("solver.beta2", applied, solver.beta2, Real{{0, 0.999999}}),
      key("solver.weight_decay", applied, solver.weight_decay, OrNull<Real>{{kFraction}}),
      key("solver.clip_norm", applied, solver.clip_norm, OrNull<Real>{{{1e-6, 1e30}}}),
      key("solver.schedule", applied, solver.schedule,
          ChoiceForm<Schedule>{{{"steps", Schedule::steps}, {"cosine", Schedule::cosine}}}),
      key("solver.warmup", applied, solver.warmup, OrNull<Whole>{{{0, 1e9, 1}}}),
      key("solver.decay_at", applied, solver.decay_at, OrNull<ListForm<int>>{{kPositive, 0, 16}}),

      key("validate.every", applied, config.validate.every, OrNull<Whole>{{kPositive}}),
      key("validate.metric", rescored, config.validate.metric, metric_form(config)),
      key("validate.patience", applied, config.validate.patience, OrNull<Whole>{{kPositive}}),
      key("checkpoint.every", harmless, config.checkpoint.every, OrNull<Whole>{{kPositive}}),
      key("checkpoint.keep", harmless, config.checkpoint.keep, Whole{kPositive}),
      key("watchdog.seconds", harmless, config.watchdog.seconds, Real{{0.1, 1e9}}),
      key("watchdog.restarts", harmless, config.watchdog.restarts, Whole{{0, 1e9, 1}}),
  });
  return keys;
}

void apply_setting(Config& config, const Setting& setting, const std::function<void(const Key&)>& on_set) {
  choose_backbone(config.model.backbone, setting);
  std::vector<Key> keys = keys_of(config);
  for (Key& key : keys) {
    if (!on_set) break;
    key.read = [&, read = key.read](const Setting& part) {
      read(part);
      on_set(key);
    };
  }
  apply_to(keys, setting);
}

std::vector<std::string> key_names() {
  std::set<std::string> names{"base"};
  names.insert_range(all_rules() | std::views::transform(&KeyRule::name));
  return {names.begin(), names.end()};
}

OnResume on_resume(const std::string& key) {
  static const std::vector<KeyRule> rules = all_rules();
  return rules.at(std::ranges::find(rules, key, &KeyRule::name) - rules.begin()).on_resume;
}

}  // namespace cairn
