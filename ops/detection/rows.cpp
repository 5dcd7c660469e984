#include "ops/detection/rows.h"

#include "engine/runtime/binder.h"
#include "ops/detection/rows_kernels.h"

namespace cairn {

const Op kSelectRows{"select_rows"};
const Op kGatherRows{"gather_rows"};

Tensor select_rows(const Scope& scope, const Tensor& flags, Index capacity) {
  NodeBuilder node(scope, kSelectRows, {{"capacity", capacity}});
  node.input("flags", flags, DType::i32);
  const Tensor count = node.output(DType::i32, {1});
  Tensor rows = node.output(DType::i32, {capacity}, count.value);
  node.on_bind([=](Binder& b) {
    b.launch(Binder::items(1), SelectRows{b.indices(flags, 2), b.live_rows(flags), flags.row_size(), capacity,
                                          b.ints(rows), b.ints(count)});
  });
  return rows;
}

Tensor gather_rows(const Scope& scope, const Tensor& table, const Tensor& rows) {
  NodeBuilder node(scope, kGatherRows);
  node.input("table", table, table.dtype == DType::i32 ? DType::i32 : DType::f32);
  node.input("rows", rows, DType::i32, {kAny});
  Tensor y = node.output_per_row(rows, table.dtype, {table.shape.begin() + 1, table.shape.end()});
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(y, y.row_size()), GatherRows{b.ints(table), b.indices(rows, table[0]), y.row_size(), b.ints(y)});
  });
  return y;
}

Rois gather_rois(const Scope& scope, const Rois& rois, const Tensor& rows) {
  return {gather_rows(scope.part("boxes"), rois.boxes, rows), gather_rows(scope.part("images"), rois.images, rows)};
}

}  // namespace cairn
