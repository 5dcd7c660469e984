#include "ops/harness/array.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <stdexcept>

namespace cairn::selftest {

Array::Array(Axes with) : axes(std::move(with)) {
  Index elements = 1;
  for (const Axis& axis : axes) elements *= axis.live;
  values.resize(elements);
  excluded.resize(elements);
}

Array::Array(Axes with, const Table& elements) : Array(std::move(with)) {
  if (elements.size() != size()) throw std::logic_error("the table does not fill the array");
  std::copy_n(elements.data(), size(), values.begin());
}

Shape Array::shape() const { return axes | std::views::transform(&Axis::length) | std::ranges::to<Shape>(); }

Index Array::offset(std::initializer_list<Index> indices) const {
  Index offset = 0;
  const Index* index = indices.begin();
  for (const Axis& axis : axes) offset = offset * axis.length + (index == indices.end() ? 0 : *index++);
  return offset;
}

bool same_bits(const Arrays& a, const Arrays& b) {
  const auto bits = [](double value) { return std::bit_cast<std::uint64_t>(value); };
  return std::ranges::equal(
      a, b, [&](const Array& x, const Array& y) { return std::ranges::equal(x.values, y.values, {}, bits, bits); });
}

}  // namespace cairn::selftest
