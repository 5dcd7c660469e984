#pragma once

#include <limits>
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
  explicit Array(Axes with);
  // With the elements of the table, row by row.
  Array(Axes with, const Table& elements);

  Shape shape() const;
  Index length(int axis) const { return axes.at(axis).length; }
  Index rows() const { return axes[0].live; }
  Index size() const { return static_cast<Index>(values.size()); }

  double& operator[](Index element) { return values.at(element); }
  const double& operator[](Index element) const { return values.at(element); }
  // Indices that are left out are 0.
  template <class... Indices>
  double& operator()(Indices... indices) {
    return (*this)[offset({static_cast<Index>(indices)...})];
  }
  template <class... Indices>
  const double& operator()(Indices... indices) const {
    return (*this)[offset({static_cast<Index>(indices)...})];
  }
  Index offset(std::initializer_list<Index> indices) const;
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

bool same_bits(const Arrays& a, const Arrays& b);

}  // namespace cairn::selftest
