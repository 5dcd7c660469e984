#include "engine/graph/graph.h"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

namespace cairn {
namespace {

std::set<std::string_view>& op_names() {
  static std::set<std::string_view> names;
  return names;
}

struct ValueText {
  std::string operator()(auto whole) const { return fmt::to_string(whole); }
  std::string operator()(double real) const { return fmt::format("{:g}", real); }
  std::string operator()(const std::vector<double>& list) const { return fmt::format("[{:g}]", fmt::join(list, " ")); }
};

std::string join_names(std::string_view parent, std::string_view child) {
  return fmt::format("{}{}{}", parent, parent.empty() ? "" : ".", child);
}

// The first node in a scope takes its name; later ones add their op, and then a number.
std::string unique_node_name(Graph& graph, const std::string& scope, std::string_view op) {
  std::string name = scope;
  for (int attempt = 1; name.empty() || !graph.node_names.insert(name).second; ++attempt) {
    name = join_names(scope, op) + (attempt > 1 ? std::to_string(attempt) : "");
  }
  return name;
}

Tensor add_port(Graph& graph, std::string name, const Tensor& tensor) {
  const auto [port, is_new] = graph.ports.emplace(std::move(name), tensor);
  if (!is_new) throw std::invalid_argument("two of the graph's inputs and outputs are called " + port->first);
  return tensor;
}

}  // namespace

Op::Op(std::string_view name) : name_(name) { op_names().insert(name); }

const std::set<std::string_view>& Op::registered() { return op_names(); }

std::string describe(const Attributes& attributes) {
  std::vector<std::string> texts;
  for (const auto& [name, value] : attributes)
    texts.push_back(fmt::format("{}={}", name, std::visit(ValueText(), value)));
  return fmt::to_string(fmt::join(texts, ", "));
}

std::vector<ValueId> Node::reads() const {
  std::vector<ValueId> values;
  for (const NamedTensor& input : inputs) values.insert(values.end(), {input.tensor.value, input.tensor.count});
  for (const Tensor& output : outputs) values.push_back(output.count);
  std::erase(values, kNoValue);
  return values;
}

Tensor Graph::add_value(DType dtype, Shape shape, Value value) {
  Tensor tensor{static_cast<ValueId>(values.size()), dtype, std::move(shape)};
  value.bytes = tensor.bytes();
  values.push_back(std::move(value));
  return tensor;
}

Tensor Graph::input(std::string name, DType dtype, Shape shape) {
  return add_port(*this, std::move(name), input(dtype, std::move(shape)));
}

void Graph::output(std::string name, const Tensor& tensor) { keep(add_port(*this, std::move(name), tensor)); }

Tensor Graph::port(const std::string& name) const {
  if (!ports.contains(name)) throw std::out_of_range("the graph has no input or output called " + name);
  return ports.at(name);
}

Tensor Graph::stored(std::string name, DType dtype, Shape shape) {
  return add_value(dtype, std::move(shape), {.stored_as = std::move(name)});
}

void Graph::keep(const Tensor& tensor) {
  values.at(tensor.value).kept = true;
  if (tensor.count != kNoValue) values[tensor.count].kept = true;
}

ValueId Graph::resolve(ValueId value) const {
  while (values.at(value).fused_into != kNoValue) value = values[value].fused_into;
  return value;
}

int Graph::writer_of(const Tensor& tensor) const {
  const auto writes = [&](const Node& node) {
    return std::ranges::count(node.outputs, resolve(tensor.value), &Tensor::value) != 0;
  };
  return static_cast<int>(std::ranges::find_if(nodes, writes) - nodes.begin());
}

Scope::Name::Name(const char* text, SourceLine source) : text(text), source(source) {}
Scope::Name::Name(std::string text, SourceLine source) : text(std::move(text)), source(source) {}

Scope Scope::operator/(const Name& child) const {
  Scope scope = *this;
  scope.name_ = {join_names(name(), child.text), child.source};
  return scope;
}

Scope Scope::frozen_if(bool frozen) const {
  Scope scope = *this;
  scope.frozen_ |= frozen;
  return scope;
}

Tensor Scope::parameter(Parameter parameter) const {
  parameter.name = join_names(name(), parameter.name);
  Tensor& tensor = graph_->parameter_tensors[parameter.name];
  if (tensor) return tensor.reshaped(parameter.shape);

  if (frozen_) parameter.update = Update::frozen;
  if (parameter.file_shape.empty()) {
    parameter.file_shape = parameter.shape;
    std::ranges::transform(parameter.file_axes, parameter.file_shape.begin(),
                           [&](int axis) { return parameter.shape.at(axis); });
  }
  tensor = graph_->stored(parameter.name, DType::f32, parameter.shape);
  graph_->parameters.push_back(std::move(parameter));
  return tensor;
}

NodeBuilder::NodeBuilder(const Scope& scope, const Op& op, Attributes attributes)
    : graph_(scope.graph()), node_(graph_.nodes.emplace_back()) {
  node_.name = unique_node_name(graph_, scope.name(), op.name());
  node_.op = &op;
  node_.attributes = std::move(attributes);
  node_.source = scope.source();
  node_.phase = graph_.phase;
}

void NodeBuilder::input(std::string_view name, const Tensor& tensor, DType dtype, const Shape& shape) {
  if (!tensor) return;
  const auto fits = [](Index expected, Index given) { return expected == kAny || expected == given; };
  if (tensor.dtype != dtype || !std::ranges::equal(shape, tensor.shape, fits)) {
    require(false, fmt::format("{} to be {}, but it is {}", name, describe(dtype, shape), describe(tensor)));
  }
  node_.inputs.push_back({name, tensor});
}

void NodeBuilder::input(std::string_view name, const Tensor& tensor, DType dtype) {
  input(name, tensor, dtype, tensor.shape);
}

void NodeBuilder::floats(std::string_view name, const Tensor& tensor, const Shape& shape) {
  input(name, tensor, tensor.dtype == DType::bf16 ? DType::bf16 : DType::f32, shape);
}

void NodeBuilder::require(bool condition, std::string_view expectation) const {
  if (condition) return;
  throw std::invalid_argument(fmt::format("{} ({}), built at {}:{}, expects {}", node_.name, node_.op->name(),
                                          node_.source.file, node_.source.line, expectation));
}

Tensor NodeBuilder::output(DType dtype, Shape shape, ValueId count) {
  Tensor tensor = graph_.add_value(dtype, std::move(shape));
  tensor.count = count;
  return node_.outputs.emplace_back(std::move(tensor));
}

Tensor NodeBuilder::output_per_row(const Tensor& rows, DType dtype, Shape row) {
  row.insert(row.begin(), rows[0]);
  return output(dtype, std::move(row), rows.count);
}

Tensor NodeBuilder::output_over(const Tensor& input) {
  Tensor tensor = output(input.dtype, input.shape, input.count);
  graph_.values[tensor.value].may_replace = input.value;
  return tensor;
}

Tensor NodeBuilder::update(const Tensor& stored) {
  const std::string name = graph_.values.at(stored.value).stored_as;
  require(!name.empty(), "a stored tensor to update");
  return node_.outputs.emplace_back(graph_.add_value(stored.dtype, stored.shape, {.stored_as = name, .kept = true}));
}

Tensor NodeBuilder::scratch(DType dtype, Shape shape) {
  return node_.scratch.emplace_back(graph_.add_value(dtype, std::move(shape)));
}

void NodeBuilder::fusion(Fusion fusion, Epilogue epilogue) {
  node_.fusion = fusion;
  node_.epilogue = std::move(epilogue);
}

}  // namespace cairn
