#include "engine/runtime/plan.h"

#include <algorithm>
#include <stdexcept>

#include "engine/runtime/device.h"

namespace cairn {
namespace {

// Memory that is in use from node `first` to node `last`, by a value and those that replace it.
struct Block {
  std::size_t first = 0;
  std::size_t last = 0;
  std::size_t bytes = 0;
  std::size_t offset = 0;
};

std::vector<std::size_t> last_uses(const Graph& graph) {
  std::vector<std::size_t> last(graph.values.size());
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    for (const ValueId value : graph.nodes[index].reads()) last[value] = index;
  }
  for (std::size_t value = 0; value < last.size(); ++value) {
    if (graph.values[value].input || graph.values[value].kept) last[value] = graph.nodes.size();
  }
  return last;
}

// Largest first, each at the lowest offset that is free for its whole life. Returns the arena's size.
std::size_t place(std::vector<Block>& blocks) {
  std::vector<Block*> order(blocks.size());
  std::ranges::transform(blocks, order.begin(), [](Block& block) { return &block; });
  std::ranges::stable_sort(order, std::greater{}, &Block::bytes);

  std::size_t total = 0;
  std::vector<const Block*> placed;  // by offset
  for (Block* block : order) {
    for (const Block* other : placed) {
      if (other->last < block->first || block->last < other->first) continue;
      if (block->offset + block->bytes <= other->offset) break;
      block->offset = std::max(block->offset, other->offset + other->bytes);
    }
    placed.insert(std::ranges::upper_bound(placed, block->offset, {}, &Block::offset), block);
    total = std::max(total, block->offset + block->bytes);
  }
  return total;
}

}  // namespace

Plan plan_memory(const std::vector<const Graph*>& graphs) {
  const Graph& graph = *graphs.at(0);
  for (const Graph* other : graphs) {
    if (other->values.size() != graph.values.size()) throw std::logic_error("a model's nodes depend on its shape");
  }

  const std::vector<std::size_t> last = last_uses(graph);
  std::vector<Block> blocks;
  std::vector<int> block_of(graph.values.size(), -1);
  const auto begin_life = [&](std::size_t value, std::size_t node) {
    if (!graph.values[value].stored_as.empty()) return;
    const ValueId old = graph.values[value].may_replace;
    if (old != kNoValue && block_of[old] >= 0 && blocks[block_of[old]].last == node) {
      block_of[value] = block_of[old];
    } else {
      block_of[value] = static_cast<int>(blocks.size());
      blocks.push_back({.first = node});
    }
    Block& block = blocks[block_of[value]];
    block.last = std::max(node, last[value]);
    for (const Graph* other : graphs) {
      block.bytes = std::max<std::size_t>(block.bytes, round_up(other->values[value].bytes, kAlignment));
    }
  };

  for (std::size_t value = 0; value < graph.values.size(); ++value) {
    if (graph.values[value].input) begin_life(value, 0);
  }
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const Tensor& tensor : graph.nodes[node].outputs) begin_life(tensor.value, node);
    for (const Tensor& tensor : graph.nodes[node].scratch) begin_life(tensor.value, node);
  }

  Plan plan{.bytes = place(blocks)};
  for (const int block : block_of) {
    plan.slots.push_back(block < 0 ? Plan::Slot{} : Plan::Slot{blocks[block].offset, blocks[block].bytes});
  }
  return plan;
}

}  // namespace cairn
