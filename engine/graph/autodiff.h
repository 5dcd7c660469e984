#pragma once

#include <memory>
#include <vector>

#include "engine/graph/graph.h"

namespace cairn {

// Builds the node that adds two gradients of one value.
using AddOp = Tensor (*)(const Scope&, const Tensor&, const Tensor&);

// Where a backward pass starts: a loss, or any tensor together with its gradient.
struct Seed {
  Tensor tensor;
  Tensor gradient;
};

// Appends gradient nodes to a graph. Each node's gradient function sees the pass through this.
class Backward {
 public:
  // Differentiates the sum of the seeds with respect to `sources`.
  Backward(Graph& graph, const std::vector<Seed>& seeds, const std::vector<Tensor>& sources, AddOp add);

  // Where the current node's gradient nodes go.
  const Scope& scope() const { return scope_; }
  // Those of the current node, which its own gradient nodes repeat.
  const Attributes& attributes() const { return attributes_; }
  bool wants(const Tensor& input) const { return input && wanted_.at(input.value); }
  // The gradient so far, in the tensor's own shape. Unset if nothing has reached it.
  Tensor of(const Tensor& tensor) const;
  void add(const Tensor& input, const Tensor& gradient);
  // For a node that has added its share to of(input) itself.
  void replace(const Tensor& input, const Tensor& gradient) { gradients_.at(input.value) = gradient; }

  // Shares of some gradients that one later node adds, so that it writes them only once.
  struct Postponed {
    virtual ~Postponed() = default;
    // Called before any of those gradients is used, and perhaps again.
    virtual void finish(Backward& back) = 0;
  };
  const std::shared_ptr<Postponed>& postponed(const Tensor& input) const { return postponed_.at(input.value); }
  void postpone(const Tensor& input, std::shared_ptr<Postponed> shares);

 private:
  Scope scope_;
  Attributes attributes_;
  AddOp add_;
  std::vector<bool> wanted_;
  std::vector<Tensor> gradients_;
  std::vector<std::shared_ptr<Postponed>> postponed_;
};

// Appends the nodes that write each trained parameter's gradient to its place in the store. Throws
// std::logic_error where an op without a gradient would cut one short, unless that op stops gradients on purpose.
void differentiate_parameters(Graph& graph, const std::vector<Tensor>& losses, AddOp add);

}  // namespace cairn
