#include "ops/optim/adamw.h"

#include "engine/runtime/binder.h"
#include "ops/optim/adamw_kernels.h"

namespace cairn {

const Op kAdamW{"adamw"};

std::array<float, 3> adamw_rates(double lr, double beta1, double beta2, int step) {
  return {static_cast<float>(lr), static_cast<float>(1 / (1 - std::pow(beta1, step))),
          static_cast<float>(1 / std::sqrt(1 - std::pow(beta2, step)))};
}

Tensor adamw(const Scope& scope, const Tensor& weights, const Tensor& first_moment, const Tensor& second_moment,
             const Tensor& gradients, const Tensor& rates, const AdamWOptions& options) {
  NodeBuilder node(scope, kAdamW,
                   {{"beta1", options.beta1},
                    {"beta2", options.beta2},
                    {"eps", AdamW::kEpsilon},
                    {"weight_decay", options.weight_decay},
                    {"decayed", options.decayed},
                    {"gradient_scale", options.gradient_scale}});
  const Index rows = flat_gradients(node, gradients);
  node.input("weights", weights, DType::f32, gradients.shape);
  node.input("first_moment", first_moment, DType::f32, gradients.shape);
  node.input("second_moment", second_moment, DType::f32, gradients.shape);
  node.input("rates", rates, DType::f32, {3});
  node.on_bind([=](Binder& b) {
    b.launch(
        Binder::items(rows, kFlatRow),
        AdamW{kFlatRow, options.decayed / kFlatRow, static_cast<float>(1 - options.beta1),
              static_cast<float>(1 - options.beta2), options.weight_decay, options.gradient_scale, b.guard().record,
              b.data(rates), b.data(gradients), b.data(first_moment), b.data(second_moment), b.data(weights)});
  });
  Tensor updated = node.update(weights);
  node.update(first_moment);
  node.update(second_moment);
  return updated;
}

}  // namespace cairn
