#pragma once

// Fault injection. Each injection plants a real fault, and tells nothing else where.

#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/program.h"
#include "engine/train/heartbeat.h"

namespace cairn {

struct Injection {
  enum class Kind { nan, bounds, crash, hang, slow };
  static constexpr std::string_view kData = "data";  // as a node: the reading of items

  Kind kind = Kind::nan;
  std::string node;
  int iteration = 1;  // a slowdown lasts from then on
  bool once = false;
  int rank = 0;
  std::optional<int> output;  // the one that gets NaN; by default, all that are floating-point
};

// Each is KIND:NODE@ITERATION[,once][,rank=R][,output=K].
std::vector<Injection> parse_injections(const std::vector<std::string>& texts, int ranks);

class FaultInjector {
 public:
  FaultInjector(std::vector<Injection> injections, int rank, Heartbeat& heartbeat);

  bool empty() const { return injections_.empty(); }
  // Refuses an injection that no node of these graphs can take.
  void check(const std::vector<const Graph*>& graphs) const;

  // Whether this iteration's programs have to go through run_node().
  bool any_at(int iteration) const;
  void run_node(Program& program, std::size_t node, int iteration);
  void read_data(int iteration);
  // A slowdown is a share of the time that iterations take without it.
  void observe(double seconds);

 private:
  // Those for this node that are due, which count as fired from now on.
  std::vector<Injection> take(std::string_view node, int iteration);
  bool is_due(std::size_t index, int iteration) const;
  void delay(const Injection& injection, int iteration);

  std::vector<Injection> injections_;
  int rank_;
  Heartbeat& heartbeat_;
  double usual_seconds_ = 0;
  int slowed_ = 0;  // the last iteration that was
};

}  // namespace cairn
