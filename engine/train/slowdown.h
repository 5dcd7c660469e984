#pragma once

// Noticing that training has slowed down, and naming what did.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/train/timing.h"

namespace cairn {

struct Slowdown {
  enum class Kind {
    one,      // a node, or the wait for data
    many,     // nodes, on a machine that keeps its pace
    machine,  // which is no fault of the run
  };
  Kind kind = Kind::one;
  std::string text;
};

// Compares windows of iterations with the fastest so far, node by node. A node may take longer by as much as its work
// has grown, so larger inputs and more live rows raise no alarm. It is also measured against the pace of the
// others and of fixed reference work, so a machine that changes speed neither hides a slow node nor gets one blamed.
class SlowdownWatch {
 public:
  static constexpr int kWindow = 25;      // timed iterations
  static constexpr int kSlowWindows = 4;  // in a row
  static constexpr double kTolerance = 0.18;

  explicit SlowdownWatch(std::vector<NodeLabel> labels);

  // `data` is the wait for data, and some iterations of each window have the seconds of the reference work. Returns
  // each cause once, when it has slowed enough windows in a row.
  std::vector<Slowdown> add(const std::vector<NodeCost>& nodes, double data, std::optional<double> reference);

 private:
  // Sums by label, and last for the data.
  struct Window {
    std::vector<double> seconds;
    std::vector<double> work;
    std::vector<double> references;
  };

  std::vector<Slowdown> judge();
  double growth(std::size_t label) const { return (current_.work[label] + 1) / (usual_.work[label] + 1); }
  double reference_pace() const;
  double common_pace() const;
  Slowdown blame_many(double ratio) const;

  std::vector<NodeLabel> labels_;
  int iterations_ = 0;
  std::vector<int> slow_windows_;  // by label
  std::vector<double> paces_;      // of the reference, in the windows in a row that were slow with no one cause
  std::set<std::size_t> named_;
  std::set<Slowdown::Kind> named_kinds_;
  Window current_;
  Window usual_;
};

// Names, once, each rank whose own time for the work that it had stays above that of the others.
class StragglerWatch {
 public:
  struct Effort {
    double seconds = 0;  // without the wait for other ranks
    double work = 0;
  };

  std::optional<std::string> add(const std::vector<Effort>& ranks);
  // For a rank that has named its own cause, which says more.
  void excuse(std::size_t rank) { named_.insert(rank); }

 private:
  std::vector<Effort> sums_;
  int iterations_ = 0;
  std::map<std::size_t, int> slow_windows_;  // by rank
  std::set<std::size_t> named_;
};

// This process's and the host's memory, for a warning.
std::string describe_host_memory();

}  // namespace cairn
