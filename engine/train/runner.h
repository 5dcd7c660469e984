#pragma once

#include <functional>
#include <optional>
#include <stdexcept>

#include "engine/io/error.h"
#include "engine/runtime/program.h"
#include "engine/train/injection.h"

namespace cairn {

// Ends a worker, for its supervisor to deal with.
class FaultNoticed : public std::runtime_error {
 public:
  FaultNoticed(const Fault& noticed, const std::string& finding) : std::runtime_error(finding), fault(noticed) {}

  Fault fault;
};

FaultKind kind_of(const FaultRecord& record);
// Of a failure to read items.
FaultKind kind_of(const InputError& error);

// The runs that are checked after every node: the steps from `first` to that of `last`, and `last` itself.
struct Inspection {
  int first = 0;
  RunName last;
  bool whole_validation = false;  // also all of one that is due after the last step

  bool covers(int iteration) const { return iteration >= first && iteration <= last.iteration; }
  bool covers(const RunName& run) const {
    return run.is_validation() && !whole_validation ? run == last : covers(run.iteration);
  }
};

// Runs a worker's programs, and keeps its heartbeat.
class Runner {
 public:
  Runner(Heartbeat& heartbeat, int rank, std::vector<Injection> injections = {},
         std::optional<Inspection> inspection = {});

  // Calls `whole` or, without one, runs the program. It goes node by node instead for an injection or an inspection,
  // and an inspection that finds a fault throws FaultNoticed.
  void run(Program& program, const RunName& name, const std::function<void()>& whole = {});

  bool inspects(int iteration) const { return inspection_ && inspection_->covers(iteration); }
  Heartbeat& heartbeat() const { return heartbeat_; }
  FaultInjector& injector() { return injector_; }

 private:
  void publish_nodes(const Graph& graph, Stage stage);

  Heartbeat& heartbeat_;
  int rank_;
  FaultInjector injector_;
  std::optional<Inspection> inspection_;
};

}  // namespace cairn
