#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/runtime/program.h"
#include "ops/harness/trial.h"

namespace cairn::selftest {

// How a trial's graph is compiled.
enum class Build {
  plain,    // as written, with a guard band on both sides of every tensor
  fused,    // optimised, with the guard bands
  planned,  // optimised, with tensors that share memory as they do in a model
};

struct Outcome {
  Arrays results;
  std::optional<FaultRecord> fault;
};

// Runs a trial's graph on a device, in memory that is NaN wherever the trial has put nothing.
class Rig {
 public:
  Rig(Trial& trial, Device& device, Build build);

  const Graph& graph() const { return program_.graph(); }
  // Runs on the inputs' present values. Fails the trial if a guard band or an input changes.
  Outcome run();
  // The same, amid what the last run has left.
  Outcome replay();

 private:
  struct Band {
    std::span<std::byte> bytes;
    ValueId beside;
  };

  Rig(Trial& trial, Device& device, Build build, Graph graph);
  Store& allocate_stored(const Graph& graph);
  void upload(std::span<std::byte> place, const std::vector<std::byte>& bytes);
  bool holds(std::span<std::byte> place, const std::vector<std::byte>& bytes) const;
  std::span<std::byte> place_of(const Tensor& tensor) const { return {program_.address(tensor.value), tensor.bytes()}; }
  std::vector<std::byte> encode(const Input& input) const;
  Array decode(const Tensor& tensor) const;

  Trial& trial_;
  Device& device_;
  Plan plan_;
  Store store_;
  Program program_;
  std::vector<Band> bands_;
};

bool uses_bf16(const Graph& graph);
// GPUs before sm_80 have no bf16.
bool can_run(const Device& device, const Graph& graph);

// As in "boxes of op (nms)": the name that a node has for a value.
std::string name_value(const Graph& graph, ValueId value);

}  // namespace cairn::selftest
