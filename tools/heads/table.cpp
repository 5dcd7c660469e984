#include <ranges>

#include "engine/io/error.h"
#include "tools/heads/head.h"

namespace cairn {

constexpr std::array kHeads{
    make_head<class MaskHead>,
    make_head<class KeypointHead>,
    make_head<class DensePoseHead>,
};

std::vector<Polymorphic<Head>> make_heads() {
  return {std::from_range, kHeads | std::views::transform([](auto make) { return make(); })};
}

// The labels may be there and malformed, so what was left out is listed too.
void Head::reject_missing(const Dataset& train, std::string_view labels) const {
  std::string message = fmt::format("the model has a {} head, but the training data has no {}; set model.{} to null",
                                    facts.noun, labels, facts.name);
  for (const std::string& line : describe("left out", train.problems, 10)) message += "\n" + line;
  throw InputError(message);
}

}  // namespace cairn
