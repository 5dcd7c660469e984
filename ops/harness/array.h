#pragma once

#include <algorithm>
#include <limits>
#include <ranges>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include <Eigen/Core>

#include "engine/graph/tensor.h"

namespace cairn::selftest {

// In an input, this marks a place that no op may use.
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// An axis of a tensor. The first may be a capacity, of which only the start is live.
struct Axis {
  Axis(Index length) : length(length), live(length) {}  // NOLINT(*-explicit-*)
  Axis(Index length, Index live, ValueId count = kNoValue) : length(length), live(live), count(count) {}

  Index length;
  Index live;
  ValueId count = kNoValue;
};

using Axes = std::vector<Axis>;

using Table = Eigen::Array<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// The live rows of a tensor of any type, on the host and in double precision. It starts as zeros.
struct Array {
  explicit Array(Axes with)
      : axes(std::move(with)), values(element_count(of_axes(&Axis::live))), excluded(values.size()) {}
  // With the elements of the table, row by row.
  Array(Axes with, const Table& elements) : Array(std::move(with)) {
    if (elements.size() != size()) throw std::logic_error("the table does not fill the array");
    std::copy_n(elements.data(), size(), values.begin());
  }

  Shape of_axes(Index Axis::* figure) const { return axes | std::views::transform(figure) | std::ranges::to<Shape>(); }
  Shape shape() const { return of_axes(&Axis::length); }
  Index length(int axis) const { return axes.at(axis).length; }
  Index rows() const { return axes[0].live; }
  Index size() const { return static_cast<Index>(values.size()); }

  auto& operator[](this auto& self, Index element) { return self.values.at(element); }
  // Indices that are left out are 0.
  auto& operator()(this auto& self, auto... indices) { return self[self.offset({static_cast<Index>(indices)...})]; }
  Index offset(std::initializer_list<Index> indices) const {
    Index offset = 0;
    const Index* index = indices.begin();
    for (const Axis& axis : axes) offset = offset * axis.length + (index == indices.end() ? 0 : *index++);
    return offset;
  }
  Index integer(Index element) const { return static_cast<Index>((*this)[element]); }

  // The elements, for Eigen: as a column, and in rows that are by default as long as the last axis.
  Eigen::Map<Eigen::ArrayXd> flat() { return {values.data(), size()}; }
  Eigen::Map<const Eigen::ArrayXd> flat() const { return {values.data(), size()}; }
  Eigen::Map<const Table> table() const { return table(axes.back().length); }
  Eigen::Map<const Table> table(Index width) const { return {values.data(), size() / width, width}; }

  Axes axes;
  std::vector<double> values;

  // In a reference's result: the elements, such as those beside a kink, that are neither compared nor differentiated.
  std::vector<bool> excluded;
  bool exact = false;  // no rounding error is allowed, as for integers
};

using Arrays = std::vector<Array>;

inline bool same_bits(const Arrays& a, const Arrays& b) {
  const auto bytes = [](const Array& array) { return std::as_bytes(std::span(array.values)); };
  return std::ranges::equal(a, b, std::ranges::equal, bytes, bytes);
}

}  // namespace cairn::selftest
