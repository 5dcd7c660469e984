#pragma once

#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/runtime/plan.h"
#include "engine/runtime/store.h"

namespace cairn {

// Where a run takes the time. On a GPU each reading is a launch.
enum class Timing { phases, nodes };

// A graph whose nodes are bound to fixed addresses once, and then replayed. Programs share the store's arena, so one's
// inputs and results last only until another is made, written to or run.
class Program {
 public:
  Program(Graph graph, const Plan& plan, Store& store);
  Program(const Graph& graph, Store& store) : Program(graph, plan_memory({&graph}), store) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Graph& graph() const { return graph_; }
  Store& store() const { return store_; }
  std::byte* address(ValueId value) const { return addresses_.at(graph_.resolve(value)); }

  // None of these waits for the device.
  void run(Timing timing = Timing::phases) { run(0, graph_.nodes.size(), timing); }
  // Runs the nodes [first, last) as one recording, which is kept for that range.
  void run(std::size_t first, std::size_t last, Timing timing);
  // Whether a run takes the time before this node, or for one past the last, at its end.
  bool is_timed(std::size_t node, Timing timing) const;
  // The same in single steps: each node is marked and then run, and a mark past the last ends the run.
  void mark(std::size_t node);
  void run_node(std::size_t node);

  // Writes the start of a tensor.
  template <class Values>
  void write(const Tensor& tensor, const Values& values) {
    write_bytes(tensor, std::as_bytes(std::span(values)));
  }
  template <class Values>
  void write(const std::string& port, const Values& values) {
    write(graph_.port(port), values);
  }

  // The live rows.
  template <class T = float>
  std::vector<T> read(const Tensor& tensor) const {
    std::vector<T> values(live_bytes(tensor) / sizeof(T));
    store_.device().download(values.data(), address(tensor.value), values.size() * sizeof(T));
    return values;
  }
  template <class T = float>
  std::vector<T> read(const std::string& port) const {
    return read<T>(graph_.port(port));
  }

 private:
  void write_bytes(const Tensor& tensor, std::span<const std::byte> bytes);
  std::size_t live_bytes(const Tensor& tensor) const;
  std::vector<std::span<std::byte>> fresh_memory(const Node& node, const Plan& plan) const;
  Command bind(int node, const Plan& plan) const;

  Graph graph_;
  Store& store_;
  std::vector<std::byte*> addresses_;  // by value
  std::vector<Command> commands_;      // by node
  std::map<std::tuple<std::size_t, std::size_t, Timing>, Command> recordings_;
};

}  // namespace cairn
