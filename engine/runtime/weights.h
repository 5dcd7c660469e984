#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/graph/parameter.h"
#include "engine/runtime/store.h"

namespace cairn {

// Where a model's parameters lie in its flat buffers: decayed, undecayed, then frozen, with zeros between them.
class ParameterLayout {
 public:
  struct Entry : Parameter {
    Index offset = 0;
  };

  explicit ParameterLayout(const std::vector<Parameter>& parameters);

  const std::vector<Entry>& entries() const { return entries_; }
  // In floats, from the start of the buffer.
  Index decayed_size() const { return size_before(Update::undecayed); }
  Index trained_size() const { return size_before(Update::frozen); }
  Index size() const { return size_; }

 private:
  Index size_before(Update update) const;

  std::vector<Entry> entries_;
  Index size_ = 0;
};

// One parameter's values, between the order of the device and that of files.
std::vector<float> to_file_order(const Parameter& parameter, std::span<const float> values);
std::vector<float> to_device_order(const Parameter& parameter, std::span<const float> values);

// A model's parameters on the device, as one flat buffer in which each has its name in the store.
class Weights {
 public:
  static constexpr const char* kBuffer = "weights";
  static constexpr const char* kGradientBuffer = "gradients";

  Weights(Store& store, ParameterLayout layout);

  const ParameterLayout& layout() const { return layout_; }
  Store& store() const { return store_; }
  // Adds the flat buffer that the backward pass writes.
  void allocate_gradients();

  // Each parameter's first values follow from the seed and its name alone.
  void initialize(const Parameter& parameter, std::uint32_t seed);
  // Values are in the order of files.
  void set(const Parameter& parameter, std::span<const float> values);
  std::vector<float> get(const Parameter& parameter) const;

 private:
  Store& store_;
  ParameterLayout layout_;
};

}  // namespace cairn
