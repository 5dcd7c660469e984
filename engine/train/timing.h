#pragma once

#include <cstring>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "engine/runtime/program.h"

namespace cairn {

// A value on its way to the host.
template <class T>
class Later {
 public:
  Later(const Store& store, const void* from) : bytes_(store.device().download_later(from, sizeof(T))) {}
  Later(const Program& program, const Tensor& tensor) : Later(program.store(), program.address(tensor.value)) {}

  // Waits for it. To be called once.
  T get() {
    T value;
    std::memcpy(&value, bytes_.get().data(), sizeof value);
    return value;
  }

 private:
  std::future<std::vector<std::byte>> bytes_;
};

struct NodeLabel {
  std::string name;
  std::string op;
  Phase phase = Phase::forward;
};

// One run of one node. Work on counted tensors is that of their live rows.
struct NodeCost {
  int label = 0;  // an index into a list of NodeLabel
  double seconds = 0;
  double flops = 0;
  double bytes = 0;

  // Grows as the time that the node should take does.
  double work() const { return flops > 0 ? flops : bytes; }
};

// Appends a graph's nodes, and returns the index of the first.
int add_labels(std::vector<NodeLabel>& labels, const Graph& graph);

// The times of a run that has just been queued, which the device takes itself.
class RunTimes {
 public:
  // With Timing::phases, the last node of each phase gets all of its time.
  RunTimes(const Program& program, int first_label, Timing timing);

  struct Span {
    std::uint64_t start;  // in nanoseconds of the device's clock
    std::uint64_t end;
  };

  // Waits for the run, and appends its nodes.
  Span collect(std::vector<NodeCost>& costs);

 private:
  // What a node does, of which the FLOPs and `counted_bytes` are for `capacity` rows.
  struct Load {
    bool timed = false;
    double flops = 0;
    double fixed_bytes = 0;
    double counted_bytes = 0;
    ValueId count = kNoValue;
    Index capacity = 0;
  };

  int first_label_;
  std::vector<Load> loads_;
  std::map<ValueId, Later<std::int32_t>> counts_;
  std::future<std::vector<std::byte>> marks_;
};

// A small matrix product that never changes. When it takes longer, the machine has slowed, and not the model.
Program reference_work(Store& store);

}  // namespace cairn
