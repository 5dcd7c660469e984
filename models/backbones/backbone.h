#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/config/key.h"
#include "engine/config/polymorphic.h"
#include "engine/io/safetensors.h"
#include "ops/nn/image.h"

namespace cairn {

struct FeatureMap {
  Tensor features;  // [N, H / stride, W / stride, C]
  Index stride;
};

// A network from images to feature maps, with its options. Parameters are named from its own scope on.
class Backbone {
 public:
  virtual ~Backbone() = default;

  virtual std::string type() const = 0;   // the value of model.backbone.type that chooses it
  virtual std::string title() const = 0;  // for people
  virtual std::vector<Key> keys() = 0;    // below model.backbone

  virtual Tensor preprocess(const Scope& scope, const Tensor& pixels, const Tensor& sizes,
                            const PixelStatistics& statistics, DType storage) const {
    return normalize_image(scope, pixels, sizes, statistics, storage);
  }
  // At the strides 4, 8, 16 and 32.
  virtual std::vector<FeatureMap> build(const Scope& scope, const Tensor& image) const = 0;
  // How far from the image a parameter is: 0 in the stem, and one more in each block.
  virtual int layer_of(std::string_view /*parameter*/) const { return 0; }
  // The key and value, if any, that keep some weights from being trained.
  virtual std::string freezing_setting() const { return ""; }

  // The values of "architecture" in timm's config.json whose weights it can take. The rest is for those weights.
  virtual std::vector<std::string_view> timm_architectures() const { return {}; }
  virtual std::string timm_name(std::string_view parameter) const { return std::string(parameter); }
  // Whether a tensor has no place in it, as the classifier's have not.
  virtual bool is_spare(std::string_view tensor) const { return tensor.starts_with("head."); }
  // Refuses weights whose tensors would fit, but mean something else with these options.
  virtual void check_weights(const TensorFile& /*file*/) const {}
  // Sets the options that no tensor's shape shows to those that timm trains with.
  virtual void follow_timm() {}
};

// Each backbone's file defines its own.
template <class Kind>
Polymorphic<Backbone> make_backbone();

// One of each, with its default options. The first is the default.
std::vector<Polymorphic<Backbone>> all_backbones();

}  // namespace cairn
