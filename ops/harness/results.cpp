#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "ops/harness/checks.h"
#include "ops/harness/rig.h"

namespace cairn::selftest {
namespace {

// Relative to the size of the values. A bf16 is rounded by up to 2^-8, and a case may round a few times.
double tolerance_of(const Graph& graph) { return uses_bf16(graph) ? 0x1p-5 : 5e-5; }

// Of the finite values.
double norm_of(const Array& array) { return array.flat().isFinite().select(array.flat(), 0).matrix().norm(); }

void compare(Trial& trial, const std::string& what, const Arrays& found, const Arrays& expected) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Array& got = found[i];
    const Array& want = expected[i];
    if (got.rows() != want.rows()) {
      trial.fail(fmt::format("{}: result {} has {} live rows, not {}", what, i, got.rows(), want.rows()));
      continue;
    }
    const double tolerance = got.exact || want.exact ? 0 : tolerance_of(trial.graph());
    const double typical = norm_of(want) / std::sqrt(std::max<Index>(want.size(), 1));
    for (Index at = 0; at < want.size(); ++at) {
      if (i < trial.expected().size() && trial.expected()[i].excluded[at]) continue;
      if (got[at] == want[at] || (std::isnan(got[at]) && std::isnan(want[at]))) continue;
      if (std::isfinite(want[at]) && std::abs(got[at] - want[at]) <= tolerance * (std::abs(want[at]) + typical))
        continue;
      trial.fail(fmt::format("{}: element {} of result {} is {}, not {}", what, at, i, got[at], want[at]));
      break;
    }
  }
}

// The objective's derivative along a direction in which every element of one variable moves. Two evaluations of the
// reference thus test all the elements of a gradient.
struct Slope {
  std::size_t result = 0;  // which holds the gradient
  ValueId variable = kNoValue;
  Eigen::ArrayXd direction;
  double value = 0;
};

std::vector<Slope> central_differences(Trial& trial) {
  constexpr int kDirections = 2;
  constexpr double kStep = 1e-6;
  std::vector<Slope> slopes;
  std::size_t result = trial.expected().size();
  for (Input& input : trial.inputs()) {
    if (!input.differentiated) continue;
    for (int attempt = 0; attempt < kDirections; ++attempt) {
      Slope& slope = slopes.emplace_back(Slope{result, input.tensor.value, input.flat()});
      for (double& component : slope.direction) component = trial.uniform(-1, 1);
      for (const double step : {kStep, -kStep}) {
        for (Index at = 0; at < input.size(); ++at) input[at] = input.original[at] + step * slope.direction[at];
        slope.value += trial.objective() / (2 * step);
      }
    }
    input.values = input.original;
    ++result;
  }
  return slopes;
}

void compare_slope(Trial& trial, const std::string& what, const Array& gradient, const Slope& slope) {
  if (gradient.size() != slope.direction.size()) return trial.fail(what + ": a gradient has the wrong number of rows");
  const double value = (gradient.flat() * slope.direction).sum();
  if (std::abs(value - slope.value) <= tolerance_of(trial.graph()) * norm_of(gradient)) return;
  trial.fail(fmt::format("{}: the gradient for {} gives a slope of {}, not {}", what,
                         name_value(trial.graph(), slope.variable), value, slope.value));
}

}  // namespace

Failures check_results(Case::Body body, Device& device, Device* peer) {
  return Trial::run_all(body, [&](Trial& trial) {
    if (!can_run(device, trial.graph())) return;
    const std::vector<Slope> slopes = central_differences(trial);
    const auto examine = [&](const std::string& what, Build build) {
      const Outcome outcome = Rig(trial, device, build).run();
      if (outcome.fault.value_or(FaultRecord{}).check != trial.expected_fault()) {
        trial.fail(what + (outcome.fault ? ": an unexpected fault: " + describe(*outcome.fault) : ": no fault"));
      }
      compare(trial, what, outcome.results, trial.expected());
      for (const Slope& slope : slopes) compare_slope(trial, what, outcome.results[slope.result], slope);
      return outcome.results;
    };
    examine("plain", Build::plain);
    const Arrays fused = examine("fused", Build::fused);

    Rig planned(trial, device, Build::planned);
    if (!same_bits(planned.run().results, fused)) trial.fail("the bits change when tensors share memory");
    if (!same_bits(planned.replay().results, fused)) trial.fail("the bits change on a second run");
    if (peer != nullptr)
      compare(trial, "against " + peer->name(), fused, Rig(trial, *peer, Build::fused).run().results);
  });
}

}  // namespace cairn::selftest
