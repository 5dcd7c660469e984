#include "tools/train/reference_work.h"

#include "ops/nn/conv.h"

namespace cairn {
namespace {

// All its tensors are stored, so it leaves the arena alone.
Program make_reference(Store& store) {
  Graph graph;
  const Tensor x = graph.stored("reference.x", DType::f32, {512, 256});
  const Tensor weight = graph.stored("reference.weight", DType::f32, {256, 256});
  graph.values[linear(Scope(graph, "reference"), x, weight, {}).value].stored_as = "reference.y";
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
