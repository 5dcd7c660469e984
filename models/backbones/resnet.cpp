// ResNet (He et al., 2016), under Detectron2's names.

#include <array>
#include <map>
#include <numeric>

#include "engine/config/forms.h"
#include "models/backbones/backbone.h"
#include "models/layers/layers.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/pool.h"

namespace cairn {

class ResNet : public Backbone {  // NOLINT(*-internal-linkage): the table names it
 public:
  std::string type() const override { return "resnet"; }
  std::string title() const override { return fmt::format("ResNet-{}", depth_); }

  std::vector<Key> keys() override {
    using enum OnResume;
    return {key("model.backbone.depth", refused, depth_,
                ChoiceForm<int>{{{"18", 18}, {"34", 34}, {"50", 50}, {"101", 101}, {"152", 152}}}),
            key("model.backbone.norm", refused, norm_,
                ChoiceForm<Norm>{{{"frozen_bn", Norm::frozen_bn}, {"group", Norm::group}}}),
            key("model.backbone.freeze", refused, freeze_, Whole{{0, 5, 1}}),
            key("model.backbone.stride_in_1x1", misread, stride_in_1x1_, FlagForm{})};
  }

  std::vector<FeatureMap> build(const Scope& scope, const Tensor& image) const override {
    const Scope stem = (scope / "stem").frozen_if(freeze_ >= 1);
    Tensor x = relu(stem, normed_conv_layer(stem / "conv1", image, {64, 7, 2}, norm_));
    x = max_pool(stem / "pool", x, 3, 2);

    std::vector<FeatureMap> stages;
    for (int index = 0; index < 4; ++index) {
      const Scope stage = (scope / ("res" + std::to_string(index + 2))).frozen_if(freeze_ >= index + 2);
      for (int block = 0; block < blocks()[index]; ++block) {
        x = residual_block(stage / std::to_string(block), x, 64 << index, block == 0 && index > 0 ? 2 : 1);
      }
      stages.push_back({x, 4 << index});
    }
    return stages;
  }

  int layer_of(std::string_view parameter) const override {
    if (parameter.starts_with("stem.")) return 0;
    const int stage = parameter[3] - '2';  // as in "res3.0.conv1.weight"
    return std::reduce(blocks().begin(), blocks().begin() + stage) + std::stoi(std::string(parameter.substr(5))) + 1;
  }

  std::string freezing_setting() const override {
    if (norm_ == Norm::frozen_bn) return "model.backbone.norm: frozen_bn";
    return freeze_ > 0 ? fmt::format("model.backbone.freeze: {}", freeze_) : "";
  }

  std::vector<std::string_view> timm_architectures() const override {
    return {"resnet18", "resnet34", "resnet50", "resnet101", "resnet152", "resnet50_gn"};
  }

  // From "stem.conv1.norm.bias" to "bn1.bias", or "res3.0.shortcut.weight" to "layer2.0.downsample.0.weight".
  std::string timm_name(std::string_view name) const override {
    const std::string_view leaf = name.substr(name.rfind('.'));
    name.remove_suffix(leaf.size());
    const bool is_norm = name.ends_with(".norm");
    if (is_norm) name = name.substr(0, name.rfind('.'));

    const std::string_view block = name.substr(0, name.rfind('.'));
    const std::string prefix = block == "stem" ? "" : fmt::format("layer{}{}.", block[3] - '1', block.substr(4));
    if (name.ends_with("shortcut")) return fmt::format("{}downsample.{}{}", prefix, is_norm ? 1 : 0, leaf);
    return fmt::format("{}{}{}{}", prefix, is_norm ? "bn" : "conv", name.back(), leaf);
  }

  bool is_spare(std::string_view tensor) const override {
    return tensor.starts_with("fc.") || tensor.ends_with("num_batches_tracked");
  }

  void check_weights(const TensorFile& file) const override {
    if (norm_ != Norm::group || !file.entries().contains("bn1.running_mean")) return;
    reject(
        "model.backbone.weights: {} was trained with batch norm, whose statistics do not fit model.backbone.norm: "
        "group. Use frozen_bn, or set model.backbone.weights to null",
        file.path().string());
  }

  void follow_timm() override { stride_in_1x1_ &= !has_bottlenecks(); }

 private:
  bool has_bottlenecks() const { return depth_ >= 50; }

  // Of each stage.
  const std::array<int, 4>& blocks() const {
    static const std::map<int, std::array<int, 4>> by_depth{
        {18, {2, 2, 2, 2}}, {34, {3, 4, 6, 3}}, {50, {3, 4, 6, 3}}, {101, {3, 4, 23, 3}}, {152, {3, 8, 36, 3}}};
    return by_depth.at(depth_);
  }

  Tensor basic_branch(const Scope& scope, Tensor x, Index width, Index stride) const {
    x = relu(scope, normed_conv_layer(scope / "conv1", x, {width, 3, stride}, norm_));
    return normed_conv_layer(scope / "conv2", x, {width, 3}, norm_);
  }

  Tensor bottleneck_branch(const Scope& scope, Tensor x, Index width, Index stride) const {
    const Index first_stride = stride_in_1x1_ ? stride : 1;
    x = relu(scope, normed_conv_layer(scope / "conv1", x, {width, 1, first_stride}, norm_));
    x = relu(scope, normed_conv_layer(scope / "conv2", x, {width, 3, stride / first_stride}, norm_));
    return normed_conv_layer(scope / "conv3", x, {4 * width, 1}, norm_);
  }

  Tensor residual_block(const Scope& scope, Tensor x, Index width, Index stride) const {
    const Tensor branch =
        has_bottlenecks() ? bottleneck_branch(scope, x, width, stride) : basic_branch(scope, x, width, stride);
    if (branch[-1] != x[-1]) x = normed_conv_layer(scope / "shortcut", x, {branch[-1], 1, stride}, norm_);
    return relu(scope, add(scope, branch, x));
  }

  int depth_ = 50;
  Norm norm_ = Norm::frozen_bn;
  int freeze_ = 2;  // 0 nothing, 1 the stem, 2 also res2, up to 5
  bool stride_in_1x1_ = false;
};

template <>
Polymorphic<Backbone> make_backbone<ResNet>() {
  return ResNet();
}

}  // namespace cairn
