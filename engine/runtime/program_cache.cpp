#include "engine/runtime/program_cache.h"

#include <algorithm>
#include <deque>

namespace cairn {

Blueprint make_blueprint(Blueprint::Build build, const std::vector<Shape>& largest) {
  std::deque<Graph> graphs;
  std::vector<const Graph*> pointers;
  for (const Shape& shape : largest) {
    build(graphs.emplace_back(), shape);
    pointers.push_back(&graphs.back());
  }
  return {std::move(build), plan_memory(pointers), graphs.front().parameters, largest};
}

ProgramCache::ProgramCache(Blueprint blueprint, Store& store, std::size_t capacity)
    : blueprint_(std::move(blueprint)), store_(store), capacity_(capacity) {
  if (capacity == 0) capacity_ = store.device().is_like_gpu() ? 256 : 64;  // a GPU takes far longer to bind a shape
}

Program& ProgramCache::at(const Shape& shape) {
  const auto found = std::ranges::find(entries_, shape, &Entry::shape);
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    return found->program;
  }
  if (entries_.size() == capacity_) {
    store_.device().synchronize();  // it may still be running
    entries_.pop_back();
  }
  Graph graph;
  blueprint_.build(graph, shape);
  return entries_.emplace_front(shape, std::move(graph), blueprint_.plan, store_).program;
}

}  // namespace cairn
