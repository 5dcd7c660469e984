#include "engine/graph/tensor.h"

#include <array>
#include <numeric>
#include <stdexcept>

#include <fmt/format.h>

namespace cairn {

std::string_view name_of(DType dtype) {
  return std::array{"f32", "bf16", "i32", "u8", "u64"}.at(static_cast<int>(dtype));
}

std::size_t size_of(DType dtype) { return std::array{4, 2, 4, 1, 8}.at(static_cast<int>(dtype)); }

Index element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Index{1}, std::multiplies<>());
}

Tensor Tensor::reshaped(Shape to) const {
  if (element_count(to) != size() || (count != kNoValue && to.at(0) != shape.at(0))) {
    throw std::invalid_argument(fmt::format("cannot view {} as {}", describe(*this), describe(dtype, to)));
  }
  return {value, dtype, std::move(to), count};
}

std::string describe(DType dtype, const Shape& shape) {
  return fmt::format("{}[{}]", name_of(dtype), fmt::join(shape, ", "));
}

std::string describe(const Tensor& tensor) { return describe(tensor.dtype, tensor.shape); }

}  // namespace cairn
