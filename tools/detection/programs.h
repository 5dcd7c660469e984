#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <utility>
#include <vector>

#include "data/loader/batch.h"
#include "engine/runtime/program.h"
#include "models/rcnn.h"
#include "tools/config/config.h"

namespace cairn {

// A model's graph for any padded shape, and the memory that serves them all. It needs no store.
template <class Ports>
struct Blueprint {
  std::function<Ports(Graph&, Size)> build;
  Plan plan;  // the store's arena must have plan.bytes
  std::vector<Parameter> parameters;
};

// Each takes a resolved config. Training is on one part of a batch, and the others on one image.
Blueprint<TrainingPorts> plan_training(const Config& config, const BatchLimits& limits);
Blueprint<TrainingPorts> plan_losses(const Config& config, const BatchLimits& limits);
Blueprint<InferencePorts> plan_inference(const Config& config);

// The programs of the shapes that were last used.
template <class Ports>
class ProgramCache {
 public:
  struct Entry {
    Entry(Size padded, const Blueprint<Ports>& blueprint, Store& store, Graph graph = {})
        : shape(padded), ports(blueprint.build(graph, padded)), program(std::move(graph), blueprint.plan, store) {}

    Size shape;
    Ports ports;
    Program program;
  };

  // The store must hold the parameters, and for training their gradients, by the first at().
  ProgramCache(Blueprint<Ports> blueprint, Store& store, std::size_t capacity = 0)
      : blueprint_(std::move(blueprint)), store_(store), capacity_(capacity) {
    if (capacity == 0) capacity_ = store.device().is_like_gpu() ? 256 : 64;  // a GPU takes far longer to bind a shape
  }

  // The entry lasts at least until the next call.
  Entry& at(Size padded) {
    const auto found = std::ranges::find(entries_, padded, &Entry::shape);
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
      return entries_.front();
    }
    if (entries_.size() == capacity_) {
      store_.device().synchronize();  // it may still be running
      entries_.pop_back();
    }
    return entries_.emplace_front(padded, blueprint_, store_);
  }

 private:
  Blueprint<Ports> blueprint_;
  Store& store_;
  std::size_t capacity_;
  std::list<Entry> entries_;  // the latest first
};

}  // namespace cairn
