#include "ops/harness/trial.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <stdexcept>

#include <fmt/core.h>

#include "engine/graph/autodiff.h"
#include "engine/graph/floats.h"
#include "engine/graph/random.h"
#include "ops/nn/pointwise.h"

namespace cairn::selftest {
namespace {

// Makes the reference see the very numbers that the device gets.
void round_to_storage(Input& input) {
  for (double& value : input.values) {
    if (input.tensor.dtype == DType::f32) value = static_cast<float>(value);
    if (input.tensor.dtype == DType::bf16) value = from_bf16(to_bf16(static_cast<float>(value)));
  }
  input.original = input.values;
}

}  // namespace

std::vector<const Case*>& Case::registered() {
  static std::vector<const Case*> cases;
  return cases;
}

std::vector<std::string> Trial::run_all(Case::Body body, const Examiner& examine) {
  std::vector<std::string> failures;
  std::vector<Choice> choices;
  std::uint32_t seed = 0;
  do {
    Trial trial(choices, examine);
    trial.seed_ = seed++;
    try {
      body(trial);
      if (trial.expected_.empty()) trial.fail("the case expects nothing");
    } catch (const std::exception& error) {
      trial.fail(error.what());
    }
    failures.append_range(trial.failures_);
    // The choices advance like an odometer.
    while (!choices.empty() && ++choices.back().taken == choices.back().options) choices.pop_back();
  } while (!choices.empty());
  return failures;
}

Index Trial::choose(const char* what, const std::vector<Index>& options) {
  if (choices_made_ == choices_.size()) choices_.push_back({.options = options.size()});
  const Index option = options.at(choices_[choices_made_++].taken);
  label_ += fmt::format(", {} {}", what, option);
  return option;
}

Index Trial::live(Index capacity) {
  const Index live = choose("live", {capacity, (capacity + 1) / 2, 0});
  empty_ |= live == 0;
  return live;
}

Axis Trial::counted(Index capacity, Index live) {
  Input& count = indices({1}, capacity + 1);
  count[0] = static_cast<double>(live);
  return {capacity, live, count.tensor.value};
}

double Trial::uniform(double low, double high) { return low + (high - low) * Random{seed_}.uniform(counter_++); }

Index Trial::below(Index limit) { return Random{seed_}.below(limit, counter_++); }

Input& Trial::zeros(const Axes& axes, DType dtype) {
  Input& input = inputs_.emplace_back(axes);
  input.tensor = graph_.input(dtype, input.shape());
  input.tensor.count = axes[0].count;
  return input;
}

Input& Trial::finite(const Axes& axes, const std::function<double()>& draw) {
  Input& input = zeros(axes);
  input.role = Role::finite;
  std::ranges::generate(input.values, draw);
  return input;
}

Input& Trial::constant(const Axes& axes, DType dtype, double scale) {
  Input& input = zeros(axes, dtype);
  for (double& value : input.values) {
    const double draw = uniform(-0.99, 0.99);
    value = scale * (draw + std::copysign(0.01, draw));
  }
  return input;
}

Input& Trial::variable(const Axes& axes, DType dtype, double scale) {
  Input& input = constant(axes, dtype, scale);
  input.differentiated = true;
  return input;
}

Input& Trial::state(const std::string& name, const Axes& axes) {
  Input& input = constant(axes);
  input.tensor = graph_.stored(name, DType::f32, input.shape());
  return input;
}

Input& Trial::integers(const Axes& axes, Index limit) {
  Input& input = zeros(axes, DType::i32);
  for (double& value : input.values) value = whole(limit);
  return input;
}

Input& Trial::indices(const Axes& axes, Index limit) {
  Input& input = integers(axes, limit);
  input.role = Role::index;
  input.limit = limit;
  return input;
}

void Trial::expect(const std::vector<Tensor>& outputs, const Reference& reference) {
  for (Input& input : inputs_) round_to_storage(input);
  results_ = outputs;
  reference_ = reference;
  expected_ = reference();
  if (expected_.size() != outputs.size()) throw std::logic_error("the reference has to give one array for each output");
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].shape == expected_[i].shape()) continue;
    throw std::logic_error(fmt::format("output {} is {}, not {}", i, describe(outputs[i]),
                                       describe(outputs[i].dtype, expected_[i].shape())));
  }
  if (std::ranges::any_of(inputs_, &Input::differentiated)) differentiate();
  for (const Tensor& result : results_) graph_.keep(result);
  examine_(*this);
}

void Trial::differentiate() {
  // The gradient of a bf16 tensor is an f32 where it has been summed in place.
  const bool wide = results_[0].dtype == DType::bf16 && either("f32 gradients");
  std::vector<Seed> seeds;
  for (std::size_t i = 0; i < expected_.size(); ++i) {
    const Tensor& output = results_[i];
    Array& weights = weights_.emplace_back(expected_[i].axes);
    if (output.dtype == DType::i32) continue;
    if (output.shape == Shape{1}) {
      weights[0] = 1;
      seeds.push_back({output});
      continue;
    }
    Input& gradient = constant(weights.axes, wide ? DType::f32 : output.dtype);
    gradient.tensor.count = output.count;
    for (Index at = 0; at < gradient.size(); ++at) {
      if (expected_[i].excluded[at]) gradient[at] = 0;
    }
    round_to_storage(gradient);
    weights.values = gradient.values;
    seeds.push_back({output, gradient});
  }

  const std::vector<Tensor> variables(std::from_range, inputs_ | std::views::filter(&Input::differentiated));
  const Backward backward(graph_, seeds, variables, add);
  for (const Tensor& variable : variables) {
    results_.push_back(backward.of(variable));
    if (!results_.back()) throw std::logic_error("no gradient reaches " + describe(variable));
  }
}

double Trial::objective() const {
  const Arrays outputs = reference_();
  double sum = 0;
  for (std::size_t i = 0; i < outputs.size(); ++i) sum += (weights_[i].flat() * outputs[i].flat()).sum();
  return sum;
}

}  // namespace cairn::selftest
