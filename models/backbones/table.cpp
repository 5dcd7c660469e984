#include <array>
#include <ranges>

#include "models/backbones/backbone.h"

namespace cairn {

constexpr std::array kBackbones{
    make_backbone<class ResNet>,
};

std::vector<Polymorphic<Backbone>> all_backbones() {
  return {std::from_range, kBackbones | std::views::transform([](auto make) { return make(); })};
}

}  // namespace cairn
