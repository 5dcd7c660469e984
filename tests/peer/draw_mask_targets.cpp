// Runs the mask_targets op for test_mask_targets.py. It reads the op's five inputs, each as a length and its values,
// and prints the targets.

#include <cstdint>
#include <iostream>
#include <vector>

#include "engine/runtime/program.h"
#include "ops/detection/mask_targets.h"

namespace cairn {
namespace {

template <class T>
std::vector<T> read_array() {
  std::size_t length = 0;
  std::cin >> length;
  std::vector<T> values(length);
  for (T& value : values) std::cin >> value;
  return values;
}

void draw() {
  const auto boxes = read_array<float>();
  const auto objects = read_array<std::int32_t>();
  const auto points = read_array<float>();
  const auto polygon_starts = read_array<std::int32_t>();
  const auto object_starts = read_array<std::int32_t>();

  Graph graph;
  const Tensor box_input = graph.input(DType::f32, {std::ssize(objects), 4});
  const Tensor object_input = graph.input(DType::i32, {std::ssize(objects)});
  const Outlines outlines{graph.input(DType::f32, {std::ssize(points) / 2, 2}),
                          graph.input(DType::i32, {std::ssize(polygon_starts)}),
                          graph.input(DType::i32, {std::ssize(object_starts)})};
  const Tensor targets = mask_targets({graph, "targets"}, box_input, object_input, outlines, 28);
  graph.keep(targets);

  const auto device = open_device({.choice = DeviceChoice::cpu});
  const Plan plan = plan_memory({&graph});
  Store store(*device, plan.bytes);
  Program program(graph, plan, store);
  program.write(box_input, boxes);
  program.write(object_input, objects);
  program.write(outlines.points, points);
  program.write(outlines.polygon_starts, polygon_starts);
  program.write(outlines.object_starts, object_starts);
  program.run();
  for (const std::int32_t cell : program.read<std::int32_t>(targets)) std::cout << cell << ' ';
}

}  // namespace
}  // namespace cairn

int main() { cairn::draw(); }
