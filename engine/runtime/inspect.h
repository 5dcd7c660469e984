#pragma once

// Running a program one node at a time, to find the first that goes wrong.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/program.h"

namespace cairn {

struct NodeReport {
  std::string name;
  std::string op;
  std::string source;               // file:line
  std::vector<std::string> inputs;  // as in "x f32[1024, 12544] finite, largest 3.1e+37"
  std::string attributes;           // as in "kernel_size=3, stride=2"; may be empty
};

// Without the values of the inputs.
NodeReport report_on(const Node& node);

struct Culprit {
  NodeReport node;
  bool non_finite = false;  // or else a bad index, count or coordinate
  std::string finding;
};

// Runs one node that has been marked. It is given the node's report first, in case it does not return.
using RunNode = std::function<void(std::size_t node, const NodeReport& report)>;

// Clears the fault record and runs the program, whose inputs are in place. It stops at the first node that fails a
// check or leaves a value that is not finite in a live row.
std::optional<Culprit> inspect(Program& program, const RunNode& run_node = {});

}  // namespace cairn
