#include "engine/runtime/program.h"

#include <algorithm>
#include <stdexcept>

#include "engine/runtime/binder.h"
#include "engine/runtime/program_kernels.h"

namespace cairn {

Binder::Binder(const Program& program, int node, std::vector<Command>& commands)
    : program_(program),
      node_(program.graph().nodes.at(node)),
      device_(program.store().device()),
      guard_{program.store().fault_record(), node},
      commands_(commands),
      mark_{&program.store().heartbeat()->node, node} {}

std::byte* Binder::address(ValueId value) const {
  if (value == kNoValue) return nullptr;
  // The plan keeps only declared tensors alive for a node.
  std::vector<ValueId> declared = node_.reads();
  for (const Tensor& tensor : node_.outputs) declared.push_back(tensor.value);
  for (const Tensor& tensor : node_.scratch) declared.push_back(tensor.value);
  if (std::ranges::count(declared, program_.graph().resolve(value)) == 0) {
    throw std::logic_error(node_.name + " uses a tensor that it did not declare");
  }
  return program_.address(value);
}

Program::Program(Graph graph, const Plan& plan, Store& store) : graph_(std::move(graph)), store_(store) {
  if (plan.bytes > store.arena().size()) throw std::logic_error("the plan is larger than the arena");
  for (const Value& value : graph_.values) {
    const Plan::Slot slot = plan.slots.at(addresses_.size());
    const auto room =
        value.stored_as.empty() ? store.arena().subspan(slot.offset, slot.bytes) : store.at(value.stored_as);
    if (!room.empty() && room.size() < value.bytes) throw std::logic_error("a tensor is larger than planned");
    addresses_.push_back(room.empty() ? nullptr : room.data());
  }

  if (graph_.nodes.size() > Store::kMostNodes) throw std::logic_error("the graph has too many nodes");
  for (int node = 0; node < std::ssize(graph_.nodes); ++node) commands_.push_back(bind(node, plan));
}

std::vector<std::span<std::byte>> Program::fresh_memory(const Node& node, const Plan& plan) const {
  std::vector<Tensor> made = node.outputs;
  made.insert(made.end(), node.scratch.begin(), node.scratch.end());
  std::vector<std::span<std::byte>> fresh;
  for (const Tensor& tensor : made) {
    std::byte* start = address(tensor.value);
    const bool in_place = std::ranges::any_of(node.reads(), [&](ValueId read) { return address(read) == start; });
    if (!in_place) fresh.emplace_back(start, plan.slots[tensor.value].bytes);
  }
  return fresh;
}

Command Program::bind(int node, const Plan& plan) const {
  std::vector<Command> commands;
  Binder binder(*this, node, commands);
  graph_.nodes[node].bind(binder);
  const Node& bound = graph_.nodes[node];
  return store_.device().bind(NodeCommands{bound.name, std::move(commands), fresh_memory(bound, plan)});
}

bool Program::is_timed(std::size_t node, Timing timing) const {
  return timing == Timing::nodes || node == 0 || node == graph_.nodes.size() ||
         graph_.nodes[node].phase != graph_.nodes[node - 1].phase;
}

void Program::run(std::size_t first, std::size_t last, Timing timing) {
  Command& recording = recordings_[{first, last, timing}];
  if (!recording) {
    recording = store_.device().record([=, this] {
      for (std::size_t node = first; node < last; ++node) {
        if (is_timed(node, timing)) mark(node);
        run_node(node);
      }
      if (last == graph_.nodes.size()) mark(last);
    });
  }
  recording();
}

void Program::mark(std::size_t node) {
  const MarkNode kernel{store_.run()->run.data(), static_cast<std::int32_t>(node), store_.heartbeat()->run.data(),
                        store_.node_times()};
  bind_kernel(store_.device(), Binder::items(1), kernel)();
}

void Program::run_node(std::size_t node) { commands_.at(node)(); }

void Program::write_bytes(const Tensor& tensor, std::span<const std::byte> bytes) {
  if (bytes.size() > tensor.bytes()) throw std::logic_error("too many values for " + describe(tensor));
  store_.device().upload(address(tensor.value), bytes.data(), bytes.size());
}

std::size_t Program::live_bytes(const Tensor& tensor) const {
  if (tensor.count == kNoValue) return tensor.bytes();
  const Index count = read<std::int32_t>({tensor.count, DType::i32, {1}})[0];
  return tensor.bytes() / tensor[0] * std::clamp<Index>(count, 0, tensor[0]);
}

}  // namespace cairn
