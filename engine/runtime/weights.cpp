#include "engine/runtime/weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "engine/graph/random.h"
#include "engine/runtime/cpu_launch.h"

namespace cairn {
namespace {

// Calls `visit(index in the file, index on the device)` for every element.
template <class Visit>
void for_file_order(const Parameter& parameter, Visit visit) {
  Shape strides(parameter.shape.size(), 1);
  for (auto axis = strides.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * parameter.shape[axis];

  // Up to four axes, in the file's order.
  std::array<Index, 4> length{1, 1, 1, 1};
  std::array<Index, 4> step{};
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    const std::size_t source = parameter.file_axes.empty() ? axis : parameter.file_axes.at(axis);
    length.at(axis) = parameter.shape[source];
    step.at(axis) = strides[source];
  }
  Index position = 0;
  for (Index a = 0; a < length[0]; ++a) {
    for (Index b = 0; b < length[1]; ++b) {
      for (Index c = 0; c < length[2]; ++c) {
        for (Index d = 0; d < length[3]; ++d) visit(position++, a * step[0] + b * step[1] + c * step[2] + d * step[3]);
      }
    }
  }
}

// Two independent draws from two random words; the normal ones by Box and Muller.
std::array<float, 2> draw_pair(const Init& init, std::uint32_t first, std::uint32_t second) {
  const float u = Random::unit(first);
  const float v = Random::unit(second);
  if (init.kind == Init::Kind::uniform) return {(2 * u - 1) * init.scale, (2 * v - 1) * init.scale};
  const float radius = init.scale * std::sqrt(-2 * std::log(1 - u));
  const float angle = 2 * std::numbers::pi_v<float> * v;
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

}  // namespace

std::vector<float> to_file_order(const Parameter& parameter, std::span<const float> values) {
  std::vector<float> arranged(values.size());
  for_file_order(parameter, [&](Index file, Index device) { arranged[file] = values[device]; });
  return arranged;
}

std::vector<float> to_device_order(const Parameter& parameter, std::span<const float> values) {
  if (std::ssize(values) != element_count(parameter.shape)) {
    throw std::logic_error("wrong number of values for " + parameter.name);
  }
  std::vector<float> arranged(values.size());
  for_file_order(parameter, [&](Index file, Index device) { arranged[device] = values[file]; });
  return arranged;
}

ParameterLayout::ParameterLayout(const std::vector<Parameter>& parameters) {
  for (const Parameter& parameter : parameters) entries_.push_back({parameter});
  std::ranges::stable_sort(entries_, {}, &Entry::update);
  for (Entry& entry : entries_) {
    entry.offset = size_;
    size_ += round_up(element_count(entry.shape), kAlignment / sizeof(float));
  }
}

Index ParameterLayout::size_before(Update update) const {
  const auto first = std::ranges::lower_bound(entries_, update, {}, &Entry::update);
  return first == entries_.end() ? size_ : first->offset;
}

Weights::Weights(Store& store, ParameterLayout layout) : store_(store), layout_(std::move(layout)) {
  store_.allocate(kBuffer, layout_.size() * sizeof(float));
  for (const auto& entry : layout_.entries()) {
    store_.name_part(entry.name, kBuffer, entry.offset * sizeof(float), element_count(entry.shape) * sizeof(float));
  }
}

void Weights::allocate_gradients() {
  store_.allocate(kGradientBuffer, layout_.trained_size() * sizeof(float));
  for (const auto& entry : layout_.entries()) {
    if (entry.update == Update::frozen) continue;
    store_.name_part(gradient_name(entry.name), kGradientBuffer, entry.offset * sizeof(float),
                     store_.at(entry.name).size());
  }
}

void Weights::initialize(const Parameter& parameter, std::uint32_t seed) {
  const Index blocks = ceil_div(element_count(parameter.shape), 4);
  std::vector<float> values(4 * blocks, parameter.init.scale);
  if (parameter.init.kind != Init::Kind::constant) {
    const Random random{seed, random_purpose(parameter.name)};
    parallel_for(blocks, [&](Index begin, Index end) {
      for (Index block = begin; block < end; ++block) {
        const auto words = random.words(block);
        std::ranges::copy(draw_pair(parameter.init, words[0], words[1]), &values[4 * block]);
        std::ranges::copy(draw_pair(parameter.init, words[2], words[3]), &values[4 * block + 2]);
      }
    });
  }
  const auto place = store_.at(parameter.name);
  store_.device().upload(place.data(), values.data(), place.size());
}

void Weights::set(const Parameter& parameter, std::span<const float> values) {
  const auto place = store_.at(parameter.name);
  store_.device().upload(place.data(), to_device_order(parameter, values).data(), place.size());
}

std::vector<float> Weights::get(const Parameter& parameter) const {
  const auto place = store_.at(parameter.name);
  std::vector<float> values(place.size() / sizeof(float));
  store_.device().download(values.data(), place.data(), place.size());
  return to_file_order(parameter, values);
}

}  // namespace cairn
