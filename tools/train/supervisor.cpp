#include "tools/train/supervisor.h"

#include <csignal>
#include <utility>

#include "engine/io/console.h"
#include "engine/io/error.h"
#include "tools/train/crew.h"
#include "tools/train/storage.h"

namespace cairn {
namespace {

Inspection inspection_for(const Fault& fault) {
  // Validation reads a state that is already saved, or is checked when it is.
  return {fault.run.is_validation() ? fault.run.iteration + 1 : std::max(fault.run.iteration - fault.doubted, 1),
          fault.run};
}

// Below which the ranks of one host meet. A replay writes nothing to its run.
fs::path rendezvous_parent(const Orders& orders) {
  if (orders.purpose == Purpose::replay) return fs::temp_directory_path();
  fs::remove_all(orders.folder.rendezvous());  // what a killed job has left
  fs::create_directories(orders.folder.rendezvous());
  return orders.folder.rendezvous();
}

class Supervisor {
 public:
  explicit Supervisor(Orders orders) : orders_(std::move(orders)) {}

  int run_launched() {
    Hosts hosts(orders_.folder.rendezvous(), orders_.seat, orders_.config.watchdog.seconds);
    if (stop_signal() != 0) return 128 + stop_signal();
    orders_.membership.rendezvous = hosts.folder();
    orders_.launched = true;
    return conclude(Crew(orders_, &hosts, drills_fired_).wait());
  }

  int run_replay() {
    Outcome outcome = attempt(orders_);
    if (outcome.fault && !outcome.fault->is_of_data()) confirm(*outcome.fault);
    return conclude(outcome);
  }

  int run() {
    for (int restarts = 0;; ++restarts) {
      const bool spent = restarts > orders_.config.watchdog.restarts;
      bool cleared = false;
      Outcome outcome = attempt(orders_, [&](Crew& crew) {
        if (!suspect_ || cleared || crew.completed() < suspect_->run.iteration) return;
        cleared = true;
        suspect_->recurred = false;
        spent ? crew.stop(SIGTERM) : dismiss();
      });
      if (cleared && spent && outcome.status > 128 && stop_signal() == 0) return conclude({kFaultStatus, suspect_});
      if (suspect_ && !cleared && outcome.fault && recurs(*outcome.fault)) {
        confirm(*outcome.fault);
        return conclude(outcome);
      }
      if (suspect_) dismiss();
      if (!outcome.fault || spent || stop_signal() != 0) return conclude(outcome);
      if (outcome.fault->stuck || outcome.fault->is_of_data() || outcome.fault->node.name == "start-up")
        return conclude(outcome);
      suspect_ = outcome.fault;
      orders_.inspection = inspection_for(*suspect_);
    }
  }

 private:
  Outcome attempt(Orders orders, const std::function<void(Crew&)>& meanwhile = {}) {
    std::optional<TemporaryFolder> rendezvous;
    if (orders.seat.ranks > 1) orders.membership.rendezvous = rendezvous.emplace(rendezvous_parent(orders)).path();
    Crew crew(orders, nullptr, drills_fired_);
    return crew.wait([&] {
      if (meanwhile) meanwhile(crew);
    });
  }

  bool recurs(const Fault& fault) const {
    // A kill comes from outside, so two in one step are two faults.
    return fault.run.iteration >= std::min(orders_.inspection->first, suspect_->run.iteration) &&
           fault.node.name != "start-up" && !fault.is_of_data() && !fault.finding.starts_with("SIGKILL");
  }

  // Only another card can clear or convict the one that failed.
  void confirm(Fault& fault) {
    fault.recurred = true;
    if (orders_.cards < 2 || fault.node.op.empty() || fault.stuck || stop_signal() != 0) return;
    Orders trial = orders_;
    trial.purpose = Purpose::replay;
    trial.json = false;
    trial.inspection = {fault.run.iteration, fault.run};
    ++trial.seat.card;
    const Outcome outcome = attempt(trial);
    if (outcome.fault || outcome.status == 0) fault.recurred_elsewhere = outcome.fault.has_value();
    fault.stuck = outcome.fault && outcome.fault->stuck;
  }

  void dismiss() {
    suspect_->ends_run = false;
    report(*std::exchange(suspect_, {}));
  }

  void report(const Fault& fault) const {
    const RunFolder& folder = orders_.folder;
    const double lr = folder.holds_run() ? load_config(folder.config()).solver.lr.value_or(0) : 0;
    say(fault_text(fault, folder.path, lr));
    if (orders_.purpose == Purpose::replay) {
      if (orders_.json) std::fputs(fault_json(fault, folder.path, lr).c_str(), stdout);
    } else if (folder.holds_run()) {
      with_patience(storage_patience(orders_.config.watchdog.seconds),
                    [&] { append_line(folder.faults(), fault_json(fault, folder.path, lr)); });
    }
  }

  int conclude(const Outcome& outcome) const {
    if (!outcome.refusal.empty()) throw InputError(outcome.refusal);
    if (outcome.fault) report(*outcome.fault);
    return outcome.status;
  }

  Orders orders_;
  std::vector<std::uint32_t> drills_fired_;
  std::optional<Fault> suspect_;  // the fault that the current attempt inspects
};

}  // namespace

int supervise(Orders orders, bool launched) {
  catch_stop_signals();
  const bool replay = orders.purpose == Purpose::replay;
  Supervisor supervisor(std::move(orders));
  if (replay) return supervisor.run_replay();
  return launched ? supervisor.run_launched() : supervisor.run();
}

}  // namespace cairn
