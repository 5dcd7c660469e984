#pragma once

// A case builds a small graph and says, in double precision, what it should compute. The checks in checks.h do the
// rest.
//
//   const Case kDouble("double", [](Trial& t) {
//     const Input& x = t.variable({t.rows(6), t.channels()}, t.storage());
//     t.expect({add(t.scope(), x, x)}, [&] { return Arrays{{x.axes, 2 * x.flat()}}; });
//   });

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/runtime/checked.h"
#include "ops/harness/array.h"

namespace cairn::selftest {

// What an op has to check in an input before it relies on it.
enum class Role { none, index, box, finite };

// A tensor that the host writes. The case may change its values until it calls expect().
struct Input : Array {
  using Array::Array;
  operator const Tensor&() const { return tensor; }  // NOLINT(*-explicit-*)

  Tensor tensor;
  bool differentiated = false;
  Role role = Role::none;
  Index limit = 0;               // of an index, exclusive
  std::vector<double> original;  // stays as it is while central differences move `values`
};

class Trial;
using Examiner = std::function<void(Trial&)>;

// Defining one at namespace scope adds it to the suite.
struct Case {
  using Body = void (*)(Trial&);

  Case(const char* name, Body body) : name(name), body(body) { registered().push_back(this); }
  static std::vector<const Case*>& registered();

  const char* name;
  Body body;
};

// One run of a case. A case runs once for every combination of the choices that it makes.
class Trial {
 public:
  using Reference = std::function<Arrays()>;

  // Calls `examine` for each trial of the case, and returns their failures.
  static std::vector<std::string> run_all(Case::Body body, const Examiner& examine);

  // For the case: choices.

  Index choose(const char* what, const std::vector<Index>& options);
  bool either(const char* what) { return choose(what, {0, 1}) != 0; }
  // For packs of 16, 8 and 1.
  Index channels() { return choose("channels", {32, 24, 5}); }
  DType storage() { return either("bf16") ? DType::bf16 : DType::f32; }
  // Full, partial and empty.
  Index live(Index capacity);
  // An axis with a count on the device.
  Axis rows(Index capacity) { return counted(capacity, live(capacity)); }
  Axis counted(Index capacity, Index live);

  // For the case: seeded random numbers, in [low, high) and [0, limit).

  double uniform(double low, double high);
  Index below(Index limit);
  double whole(Index limit) { return static_cast<double>(below(limit)); }

  // For the case: the graph.

  Scope scope() { return {graph_, "op"}; }
  Input& zeros(const Axes& axes, DType dtype = DType::f32);
  // Of numbers from `draw`. An op has to report one that is not finite.
  Input& finite(const Axes& axes, const std::function<double()>& draw);
  // Random, up to `scale` in size and never close to zero.
  Input& constant(const Axes& axes, DType dtype = DType::f32, double scale = 1);
  // The same, and its gradient is checked.
  Input& variable(const Axes& axes, DType dtype = DType::f32, double scale = 1);
  // A constant in the store, which an op may update.
  Input& state(const std::string& name, const Axes& axes);
  // Random i32 in [0, limit). An op has to report `indices` outside that range.
  Input& integers(const Axes& axes, Index limit);
  Input& indices(const Axes& axes, Index limit);

  void expect_fault(Check check) { fault_ = check; }
  // Ends the case. The reference reads the inputs, and returns one array for each output. An f32[1] is taken for a
  // loss.
  void expect(const std::vector<Tensor>& outputs, const Reference& reference);

  // For the checks.

  const Graph& graph() const { return graph_; }
  std::deque<Input>& inputs() { return inputs_; }
  // The outputs, then the gradient of each variable.
  const std::vector<Tensor>& results() const { return results_; }
  const Arrays& expected() const { return expected_; }
  Check expected_fault() const { return fault_; }
  bool is_empty() const { return empty_; }
  // The function of the inputs that the graph differentiates, according to the reference.
  double objective() const;
  void fail(const std::string& message) { failures_.push_back(label_ + ": " + message); }

 private:
  struct Choice {
    std::size_t taken = 0;
    std::size_t options = 0;
  };

  Trial(std::vector<Choice>& choices, const Examiner& examine) : choices_(choices), examine_(examine) {}
  void differentiate();

  std::vector<Choice>& choices_;
  const Examiner& examine_;
  std::size_t choices_made_ = 0;
  std::string label_ = "trial";
  std::uint32_t seed_ = 0;
  std::uint64_t counter_ = 0;
  bool empty_ = false;

  Graph graph_;
  std::deque<Input> inputs_;
  std::vector<Tensor> results_;
  Reference reference_;
  Arrays expected_;
  Arrays weights_;  // of each output's elements in the objective
  Check fault_ = Check::none;
  std::vector<std::string> failures_;
};

}  // namespace cairn::selftest
