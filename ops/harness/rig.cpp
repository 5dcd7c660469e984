#include "ops/harness/rig.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "engine/graph/floats.h"
#include "engine/graph/passes.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace cairn::selftest {
namespace {

constexpr std::size_t kBandBytes = 4 * kAlignment;

// Read as f32 or bf16 these are NaN, and as integers they are far out of range.
std::vector<std::byte> junk(std::span<const std::byte> place) {
  std::vector<std::byte> bytes(place.size(), std::byte{0xFF});
  const std::size_t first_odd = 1 - reinterpret_cast<std::uintptr_t>(place.data()) % 2;
  for (std::size_t at = first_odd; at < bytes.size(); at += 2) bytes[at] = std::byte{0x7F};
  return bytes;
}

// Lets AddressSanitizer catch reads of a guard band too.
void forbid_access([[maybe_unused]] std::span<std::byte> band, [[maybe_unused]] bool forbidden) {
#ifdef __SANITIZE_ADDRESS__
  (forbidden ? __asan_poison_memory_region : __asan_unpoison_memory_region)(band.data(), band.size());
#endif
}

Graph compile(Graph graph, Build build) {
  if (build != Build::plain) optimize(graph);
  return graph;
}

Plan plan_with_bands(const Graph& graph) {
  Plan plan;
  for (const Value& value : graph.values) {
    plan.slots.push_back({plan.bytes + kBandBytes, value.bytes});
    plan.bytes += round_up(value.bytes, kAlignment) + 2 * kBandBytes;
  }
  return plan;
}

template <class T>
void put(std::vector<std::byte>& bytes, Index element, T value) {
  std::memcpy(&bytes.at(element * sizeof value), &value, sizeof value);
}

}  // namespace

Rig::Rig(Trial& trial, Device& device, Build build) : Rig(trial, device, build, compile(trial.graph(), build)) {}

Rig::Rig(Trial& trial, Device& device, Build build, Graph graph)
    : trial_(trial),
      device_(device),
      plan_(build == Build::planned ? plan_memory({&graph}) : plan_with_bands(graph)),
      store_(device, plan_.bytes),
      program_(graph, plan_, allocate_stored(graph)) {
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    const Value& value = graph.values[id];
    if (value.fused_into != kNoValue || (build == Build::planned && value.stored_as.empty())) continue;
    std::byte* start = program_.address(id);
    bands_.push_back({{start - kBandBytes, kBandBytes}, id});
    bands_.push_back({{start + value.bytes, kBandBytes}, id});
  }
}

Store& Rig::allocate_stored(const Graph& graph) {
  for (const Input& input : trial_.inputs()) {
    const Value& value = graph.values[input.tensor.value];
    if (value.stored_as.empty()) continue;
    const std::string whole = value.stored_as + " with bands";
    store_.allocate(whole, value.bytes + 2 * kBandBytes);
    upload(store_.at(whole), junk(store_.at(whole)));
    store_.name_part(value.stored_as, whole, kBandBytes, value.bytes);
  }
  return store_;
}

Outcome Rig::run() {
  upload(store_.arena(), junk(store_.arena()));
  return replay();
}

Outcome Rig::replay() {
  store_.clear_fault();
  for (const Input& input : trial_.inputs()) upload(place_of(input), encode(input));

  const bool on_host = device_.target() != Target::cuda;
  for (const Band& band : bands_) forbid_access(band.bytes, on_host);
  program_.run();
  device_.synchronize();
  for (const Band& band : bands_) forbid_access(band.bytes, false);

  for (const Band& band : bands_) {
    if (!holds(band.bytes, junk(band.bytes)))
      trial_.fail("a guard band changed, by " + name_value(graph(), band.beside));
  }
  for (const Input& input : trial_.inputs()) {
    const auto live = place_of(input).first(input.size() * size_of(input.tensor.dtype));
    if (graph().values[input.tensor.value].input && !holds(live, encode(input))) {
      trial_.fail("an input changed: " + name_value(graph(), input.tensor.value));
    }
  }
  Outcome outcome{.fault = store_.fault()};
  for (const Tensor& result : trial_.results()) outcome.results.push_back(decode(result));
  return outcome;
}

void Rig::upload(std::span<std::byte> place, const std::vector<std::byte>& bytes) {
  device_.upload(place.data(), bytes.data(), place.size());
}

bool Rig::holds(std::span<std::byte> place, const std::vector<std::byte>& bytes) const {
  std::vector<std::byte> found(place.size());
  device_.download(found.data(), place.data(), place.size());
  return std::ranges::equal(found, std::span(bytes).first(place.size()));
}

std::vector<std::byte> Rig::encode(const Input& input) const {
  const Tensor& tensor = input.tensor;
  std::vector<std::byte> bytes = junk(place_of(tensor));
  for (Index at = 0; at < input.size(); ++at) {
    const double value = input[at];
    if (std::isnan(value)) continue;
    if (tensor.dtype == DType::f32) put(bytes, at, static_cast<float>(value));
    if (tensor.dtype == DType::bf16) put(bytes, at, to_bf16(static_cast<float>(value)));
    if (tensor.dtype == DType::i32) put(bytes, at, static_cast<std::int32_t>(value));
    if (tensor.dtype == DType::u8) put(bytes, at, static_cast<std::uint8_t>(value));
  }
  return bytes;
}

Array Rig::decode(const Tensor& tensor) const {
  std::vector<std::byte> bytes = program_.read<std::byte>(tensor);
  Axes axes(tensor.shape.begin(), tensor.shape.end());
  axes[0].live = static_cast<Index>(bytes.size() / size_of(tensor.dtype)) / tensor.row_size();
  Array array(axes);
  array.exact = tensor.dtype == DType::i32;
  const Floats floats{bytes.data(), tensor.dtype == DType::bf16};
  const auto* integers = reinterpret_cast<const std::int32_t*>(bytes.data());
  for (Index at = 0; at < array.size(); ++at) array[at] = array.exact ? integers[at] : double{floats[at]};
  return array;
}

bool uses_bf16(const Graph& graph) {
  const auto is_bf16 = [](const NamedTensor& input) { return input.tensor.dtype == DType::bf16; };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    return node.outputs[0].dtype == DType::bf16 || std::ranges::any_of(node.inputs, is_bf16);
  });
}

bool can_run(const Device& device, const Graph& graph) {
  return device.target() != Target::cuda || device.has_fast_bf16() || !uses_bf16(graph);
}

std::string name_value(const Graph& graph, ValueId value) {
  for (const Node& node : graph.nodes) {
    const auto named = [&](std::string_view name) {
      return fmt::format("{} of {} ({})", name, node.name, node.op->name());
    };
    for (const auto& [name, tensor] : node.inputs) {
      if (tensor.value == value) return named(name);
      if (tensor.count == value) return named("the count");
    }
    if (std::ranges::count(node.outputs, value, &Tensor::value) > 0) return named("an output");
    if (std::ranges::count(node.scratch, value, &Tensor::value) > 0) return named("the scratch");
  }
  return "an unused tensor";
}

}  // namespace cairn::selftest
