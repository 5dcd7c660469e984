#include "ops/nn/join.h"

#include "engine/runtime/binder.h"
#include "ops/nn/join_kernels.h"

namespace cairn {

const Op kJoinRows{"join_rows"};

Tensor join_rows(const Scope& scope, const Tensor& a, const Tensor& b, Index rows, DType dtype) {
  NodeBuilder node(scope, kJoinRows, {{"rows", rows}});
  Shape shape = a.shape;
  shape[0] = kAny;
  node.input("a", a);
  node.input("b", b, DType::f32, shape);
  node.require(a[0] + b[0] <= rows, "room for the rows of both");
  shape[0] = rows;
  Tensor y = node.output(dtype, shape);
  node.on_bind([=](Binder& binder) {
    binder.launch(Binder::items(y.size()),
                  JoinRows{binder.data(a), a.size(), binder.data(b), b.size(), binder.floats(y)});
  });
  return y;
}

}  // namespace cairn
