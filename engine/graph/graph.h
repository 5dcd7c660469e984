#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/graph/parameter.h"
#include "engine/graph/tensor.h"

namespace cairn {

class Backward;
class Binder;

// The kind of a node. Each op defines one at namespace scope, which registers it.
class Op {
 public:
  explicit Op(std::string_view name);
  std::string_view name() const { return name_; }
  static const std::set<std::string_view>& registered();

 private:
  std::string_view name_;
};

struct SourceLine {
  const char* file = "";
  int line = 0;
};

enum class Phase { forward, backward, update };

// Pointwise work that a node does on its result before storing it, in this order.
struct Epilogue {
  Tensor addend;
  bool relu = false;
  Tensor gate;  // zeroes the result where this is not positive: a ReLU's gradient
};

// What fusion may do with a node.
enum class Fusion {
  none,
  producer,    // it applies an epilogue to its first output
  pointwise,   // it is nothing but an epilogue on its first input
  conversion,  // it is small, and may share a node with others of its op
};

struct NamedTensor {
  std::string_view name;
  Tensor tensor;
};

// A setting of an op that the node's tensors do not show, such as a stride.
struct Attribute {
  using Value = std::variant<bool, Index, double, std::vector<double>>;
  std::string_view name;
  Value value;
};
using Attributes = std::vector<Attribute>;

// As in "kernel_size=3, stride=2".
std::string describe(const Attributes& attributes);

struct Node {
  std::string name;
  const Op* op = nullptr;
  Attributes attributes;
  SourceLine source;
  Phase phase = Phase::forward;
  std::vector<NamedTensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Tensor> scratch;
  double flops = 0;  // at full capacity
  Fusion fusion = Fusion::none;
  Epilogue epilogue;
  std::function<void(Binder&)> bind;
  std::function<void(Backward&)> gradient;  // unset where no gradient flows
  bool stops_gradient = false;              // and that is on purpose

  // Its inputs, and the counts of all that it touches.
  std::vector<ValueId> reads() const;
};

struct Value {
  std::size_t bytes = 0;
  std::string stored_as;           // its name in the store; empty for a value in the arena
  bool input = false;              // the host writes it before a run
  bool kept = false;               // it is read after a run
  ValueId may_replace = kNoValue;  // an input of its node, whose place it can take if that has no later reader
  ValueId fused_into = kNoValue;
};

struct Loss {
  std::string name;
  Tensor value;  // f32[1]
};

// Nodes in the order in which they run.
struct Graph {
  std::deque<Node> nodes;
  std::vector<Value> values;
  std::vector<Parameter> parameters;
  std::map<std::string, Tensor> parameter_tensors;
  std::set<std::string> node_names;
  Phase phase = Phase::forward;  // of the nodes added from now on

  std::map<std::string, Tensor> ports;     // the inputs and outputs that the host knows by name
  std::vector<Loss> losses;                // kept
  std::map<std::string, Tensor> counters;  // kept i32[1] values, which a trainer logs under these names

  Tensor add_value(DType dtype, Shape shape, Value value = {});
  Tensor input(DType dtype, Shape shape) { return add_value(dtype, std::move(shape), {.input = true}); }
  Tensor input(std::string name, DType dtype, Shape shape);
  // Keeps the tensor, and names it.
  void output(std::string name, const Tensor& tensor);
  // Throws std::out_of_range for a name that no input or output has.
  Tensor port(const std::string& name) const;
  Tensor stored(std::string name, DType dtype, Shape shape);
  void keep(const Tensor& tensor);
  // The value that holds this one after fusion.
  ValueId resolve(ValueId value) const;
  // The index of the node that has the tensor as an output.
  int writer_of(const Tensor& tensor) const;
};

// A place in a model: a graph, a dotted name, and the line that last extended that name.
class Scope {
 public:
  struct Name {
    Name(const char* text, SourceLine source = {__builtin_FILE(), __builtin_LINE()});  // NOLINT(*-explicit-*)
    Name(std::string text, SourceLine source = {__builtin_FILE(), __builtin_LINE()});  // NOLINT(*-explicit-*)
    std::string text;
    SourceLine source;
  };

  Scope(Graph& graph, Name name = "") : graph_(&graph), name_(std::move(name)) {}  // NOLINT(*-explicit-*)

  Scope operator/(const Name& child) const;
  // Extends the name but keeps the line, for the inner nodes of a layer.
  Scope part(std::string child) const { return *this / Name(std::move(child), source()); }
  // The same place, with parameters that are not trained.
  Scope frozen_if(bool frozen) const;

  // Declares `parameter` under this scope, or finds it there.
  Tensor parameter(Parameter parameter) const;

  Graph& graph() const { return *graph_; }
  const std::string& name() const { return name_.text; }
  SourceLine source() const { return name_.source; }

 private:
  Graph* graph_;
  Name name_;
  bool frozen_ = false;
};

// In an expected shape: an axis of any length.
constexpr Index kAny = -1;

// Adds one node to a graph. An op is a function that describes itself through this: see docs/architecture.md.
class NodeBuilder {
 public:
  NodeBuilder(const Scope& scope, const Op& op, Attributes attributes = {});

  // Throws std::invalid_argument, naming the node, unless the tensor has this type. An unset tensor is passed over.
  void input(std::string_view name, const Tensor& tensor, DType dtype, const Shape& shape);
  void input(std::string_view name, const Tensor& tensor, DType dtype = DType::f32);
  // An input of f32 or bf16.
  void floats(std::string_view name, const Tensor& tensor, const Shape& shape);
  void require(bool condition, std::string_view expectation) const;

  Tensor output(DType dtype, Shape shape, ValueId count = kNoValue);
  // An output with one row of this shape for each row of `rows`.
  Tensor output_per_row(const Tensor& rows, DType dtype, Shape row = {});
  // An output of the same type that may take the input's place in memory.
  Tensor output_over(const Tensor& input);
  // The next state of a stored input, in its place.
  Tensor update(const Tensor& stored);
  Tensor scratch(DType dtype, Shape shape);
  // An output of Ts that only other kernels understand, and that need not be written whole.
  template <class T>
  Tensor table(Shape shape) {
    shape.push_back(sizeof(T));
    return output(DType::u8, std::move(shape));
  }

  void flops(double flops) { node_.flops = flops; }
  void fusion(Fusion fusion, Epilogue epilogue = {});
  void on_bind(std::function<void(Binder&)> bind) { node_.bind = std::move(bind); }
  void on_gradient(std::function<void(Backward&)> gradient) { node_.gradient = std::move(gradient); }
  // Its outputs count as constants. An op with neither this nor a gradient may not lie between a weight and a loss.
  void stop_gradient() { node_.stops_gradient = true; }

 private:
  Graph& graph_;
  Node& node_;
};

}  // namespace cairn
