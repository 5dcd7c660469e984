#include "ops/optim/sgd.h"

#include "engine/runtime/binder.h"
#include "ops/optim/sgd_kernels.h"

namespace cairn {

const Op kSgd{"sgd"};

Tensor sgd(const Scope& scope, const Tensor& weights, const Tensor& velocity, const Tensor& gradients,
           const Tensor& rate, const SgdOptions& options) {
  NodeBuilder node(scope, kSgd,
                   {{"momentum", options.momentum},
                    {"weight_decay", options.weight_decay},
                    {"decayed", options.decayed},
                    {"gradient_scale", options.gradient_scale}});
  const Index rows = flat_gradients(node, gradients);
  node.input("weights", weights, DType::f32, gradients.shape);
  node.input("velocity", velocity, DType::f32, gradients.shape);
  node.input("rate", rate, DType::f32, {1});
  node.on_bind([=](Binder& b) {
    b.launch(Binder::items(rows, kFlatRow),
             Sgd{kFlatRow, options.decayed / kFlatRow, options.momentum, options.weight_decay, options.gradient_scale,
                 b.guard().record, b.data(rate), b.data(gradients), b.data(velocity), b.data(weights)});
  });
  Tensor updated = node.update(weights);
  node.update(velocity);
  return updated;
}

}  // namespace cairn
