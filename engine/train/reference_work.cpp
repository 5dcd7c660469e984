#include "engine/train/reference_work.h"

#include "engine/runtime/binder.h"

namespace cairn {
namespace {

const Op kReference{"reference"};

// All its tensors are stored, so it leaves the arena alone.
Program make_reference(Store& store) {
  Graph graph;
  const Tensor x = graph.stored("reference.x", DType::f32, {512, 256});
  const Tensor w = graph.stored("reference.w", DType::f32, {256, 256});
  NodeBuilder node(Scope(graph, "reference"), kReference);
  node.input("x", x);
  node.input("w", w);
  const Tensor y = node.output(DType::f32, x.shape);
  graph.values[y.value].stored_as = "reference.y";
  node.on_bind([=](Binder& b) {
    b.call({.batch = x[0],
            .height = 1,
            .width = 1,
            .in_channels = w[1],
            .out_channels = w[0],
            .x = b.data(x),
            .w = b.data(w),
            .y = b.data(y)});
  });
  for (const Value& value : graph.values) store.allocate(value.stored_as, value.bytes);
  const Plan plan = plan_memory({&graph});
  return {std::move(graph), plan, store};
}

}  // namespace

ReferenceWork::ReferenceWork(Store& store) : program_(make_reference(store)) {}

RunTimes ReferenceWork::run() {
  program_.store().name_run({});
  program_.run();
  return {program_, 0, Timing::phases};
}

}  // namespace cairn
