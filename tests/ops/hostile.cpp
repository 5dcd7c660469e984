#include "tests/ops/hostile.h"

#include <algorithm>
#include <cmath>
#include <span>

#include <fmt/core.h>

#include "ops/harness/rig.h"

namespace cairn::selftest {
namespace {

constexpr int kScrambles = 6;

// The elements of one item of an input.
Index width_of(const Input& input) { return input.role == Role::box ? 4 : 1; }

// In the list of bad values for a box: its two ends along one axis change places.
constexpr double kReversed = 0;

std::vector<double> bad_values(const Input& input) {
  const auto limit = static_cast<double>(input.limit);
  if (input.tensor.dtype == DType::i32) return {-1, limit, limit + 1000, 0x1p31 - 1, -0x1p31};
  if (input.role == Role::finite) return {kNaN, kInfinity, -kInfinity};
  return {kNaN, kInfinity, -kInfinity, 0x1p40, -0x1p127, kReversed};
}

void spoil(Trial& trial, Input& input, Index item, double value) {
  const Index first = item * width_of(input);
  if (std::isnan(input.original[first])) return;
  if (input.role == Role::box && value == kReversed) {
    const Index low = first + trial.below(2);
    input[low] = input.original[low + 2] + 1;
    input[low + 2] = input.original[low];
  } else {
    input[first + trial.below(width_of(input))] = value;
  }
}

bool is_read_by(const Node& node, const Input& input) {
  return std::ranges::count(node.reads(), input.tensor.value) > 0;
}

// Whether the record's element, value and limit are those of something bad in this input.
bool describes(const FaultRecord& fault, const Input& input) {
  const Index width = fault.check == Check::coordinate || fault.check == Check::order ? width_of(input) : 1;
  if (fault.element < 0 || fault.element >= input.size() / width) return false;
  const auto item = std::span(input.values).subspan(fault.element * width, width);
  const auto is_value = [&](double value) {
    return static_cast<float>(value) == fault.value || (std::isnan(value) && std::isnan(fault.value));
  };
  const bool bad_index = item[0] == static_cast<double>(fault.index) && (fault.index < 0 || fault.index >= input.limit);
  switch (fault.check) {
    case Check::index:
      return bad_index && fault.limit == input.limit;
    case Check::count:
      return bad_index && fault.limit == input.limit - 1;
    case Check::coordinate:
      return std::ranges::any_of(item, is_value) && !(std::abs(fault.value) <= static_cast<float>(fault.limit));
    case Check::order:
      return width == 4 && fault.value < 0 && (is_value(item[2] - item[0]) || is_value(item[3] - item[1]));
    default:
      return is_value(item[0]) && !std::isfinite(fault.value);
  }
}

// Each bad value goes first to one random place of the input, which the op may never use, and then to all.
void check_reports(Trial& trial, Rig& rig, Input& input, const Arrays& clean) {
  const Index items = input.size() / width_of(input);
  for (const double value : bad_values(input)) {
    for (const bool everywhere : {false, true}) {
      for (Index item = 0; item < (everywhere ? items : 1); ++item) {
        spoil(trial, input, everywhere ? item : trial.below(items), value);
      }
      const std::string what = fmt::format("{} in {}", value == kReversed ? "a reversed box" : fmt::format("{}", value),
                                           name_value(rig.graph(), input.tensor.value));
      const auto [results, fault] = rig.run();
      if (!fault) {
        if ((everywhere && !trial.is_empty()) || !same_bits(results, clean)) trial.fail(what + " is not reported");
      } else if (const Node& node = rig.graph().nodes.at(fault->node);
                 !is_read_by(node, input) || !describes(*fault, input)) {
        trial.fail(fmt::format("{} is reported as: {}: {}", what, node.name, describe(*fault)));
      }
      input.values = input.original;
    }
  }
}

// Mixes bad values with ones that pass every check but make no sense: indices and offsets in any order, and boxes that
// are minute, or vast.
void scramble(Trial& trial, Input& input) {
  if (input.tensor.dtype == DType::u8 || trial.below(2) == 0) return;
  const std::vector<double> bad = bad_values(input);
  const bool only_legal = trial.below(2) == 0;
  for (Index at = 0; at < input.size(); ++at) {
    if (trial.below(3) == 0) continue;
    if (!only_legal && trial.below(3) == 0) {
      input[at] = bad[trial.below(std::ssize(bad))];
    } else if (input.tensor.dtype == DType::i32) {
      input[at] = trial.whole(std::max<Index>(input.limit, 2));
    } else {
      const bool negative = input.role == Role::box ? at % 4 < 2 : trial.below(2) == 0;
      input[at] = std::exp2(trial.uniform(-20, input.role == Role::box ? 20 : 127)) * (negative ? -1 : 1);
    }
  }
}

}  // namespace

Failures check_hostile_inputs(Case::Body body, Device& device) {
  return Trial::run_all(body, [&](Trial& trial) {
    if (!can_run(device, trial.graph())) return;
    Rig rig(trial, device, Build::fused);
    const Outcome clean = rig.run();
    for (Input& input : trial.inputs()) {
      const bool used =
          std::ranges::any_of(rig.graph().nodes, [&](const Node& node) { return is_read_by(node, input); });
      if (input.role != Role::none && input.size() > 0 && used && !clean.fault) {
        check_reports(trial, rig, input, clean.results);
      }
    }
    for (int round = 0; round < kScrambles; ++round) {
      for (Input& input : trial.inputs()) scramble(trial, input);
      rig.run();
      for (Input& input : trial.inputs()) input.values = input.original;
    }
  });
}

}  // namespace cairn::selftest
