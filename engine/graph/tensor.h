#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/portable.h"

namespace cairn {

enum class DType { f32, bf16, i32, u8, u64 };

std::string_view name_of(DType dtype);
std::size_t size_of(DType dtype);

using Shape = std::vector<Index>;

Index element_count(const Shape& shape);

// An index into a graph's values.
using ValueId = int;
constexpr ValueId kNoValue = -1;

// A dense, row-major view of one value of a graph. Feature maps are NHWC.
struct Tensor {
  ValueId value = kNoValue;
  DType dtype = DType::f32;
  Shape shape;
  // Set where the first axis is only a capacity: an i32 on the device that says how many of its rows are live.
  ValueId count = kNoValue;

  explicit operator bool() const { return value != kNoValue; }
  Index operator[](int axis) const { return shape.at(axis < 0 ? axis + shape.size() : axis); }
  Index size() const { return element_count(shape); }
  Index row_size() const { return size() / shape.at(0); }
  std::size_t bytes() const { return size() * size_of(dtype); }

  // The same elements under another shape, at no cost. A counted tensor keeps its first axis.
  Tensor reshaped(Shape to) const;
};

// As in "f32[2, 100, 4]".
std::string describe(DType dtype, const Shape& shape);
std::string describe(const Tensor& tensor);

}  // namespace cairn
