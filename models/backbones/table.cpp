#include <array>

#include "models/backbones/backbone.h"

namespace cairn {

constexpr std::array kBackbones{
    make_backbone<class ResNet>,
};

std::vector<Polymorphic<Backbone>> all_backbones() {
  std::vector<Polymorphic<Backbone>> backbones;
  for (const auto make : kBackbones) backbones.push_back(make());
  return backbones;
}

}  // namespace cairn
