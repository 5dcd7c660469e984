#include "engine/train/supervisor.h"

#include <csignal>
#include <utility>

#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/train/storage.h"
#include "engine/train/worker_group.h"

namespace cairn {
namespace {

Inspection inspection_for(const FaultReport& fault) {
  // Validation reads a state that is already saved, or is checked when it is.
  return {fault.run.is_validation() ? fault.run.iteration + 1 : std::max(fault.run.iteration - fault.doubted, 1),
          fault.run};
}

// The parent of the rendezvous of one host's ranks. A replay writes nothing to its run.
fs::path rendezvous_parent(const Job& job) {
  if (job.purpose == Purpose::replay) return fs::temp_directory_path();
  fs::remove_all(job.folder.rendezvous());  // what a killed job has left
  fs::create_directories(job.folder.rendezvous());
  return job.folder.rendezvous();
}

class Supervisor {
 public:
  explicit Supervisor(Job job) : job_(std::move(job)) {}

  int run_launched() {
    Hosts hosts(job_.folder.rendezvous(), job_.rank, job_.options.watchdog.seconds);
    if (stop_signal() != 0) return 128 + stop_signal();
    job_.rendezvous = hosts.folder();
    return conclude(WorkerGroup(job_, &hosts, injections_fired_).wait());
  }

  int run_replay() {
    Outcome outcome = attempt(job_);
    if (outcome.fault && !outcome.fault->is_of_data()) confirm(*outcome.fault);
    return conclude(outcome);
  }

  int run() {
    for (int restarts = 0;; ++restarts) {
      const bool spent = restarts > job_.options.watchdog.restarts;
      bool cleared = false;
      Outcome outcome = attempt(job_, [&](WorkerGroup& workers) {
        if (!suspect_ || cleared || workers.completed() < suspect_->run.iteration) return;
        cleared = true;
        suspect_->recurred = false;
        spent ? workers.stop(SIGTERM) : dismiss();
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
      job_.inspection = inspection_for(*suspect_);
    }
  }

 private:
  Outcome attempt(Job job, const std::function<void(WorkerGroup&)>& meanwhile = {}) {
    std::optional<TemporaryFolder> rendezvous;
    if (job.rank.world_size > 1) job.rendezvous = rendezvous.emplace(rendezvous_parent(job)).path();
    WorkerGroup workers(job, nullptr, injections_fired_);
    return workers.wait([&] {
      if (meanwhile) meanwhile(workers);
    });
  }

  bool recurs(const FaultReport& fault) const {
    // A kill comes from outside, so two in one step are two faults.
    return fault.run.iteration >= std::min(job_.inspection->first, suspect_->run.iteration) &&
           fault.node.name != "start-up" && !fault.is_of_data() && !fault.finding.starts_with("SIGKILL");
  }

  // Only another GPU can clear or blame the one that failed.
  void confirm(FaultReport& fault) {
    fault.recurred = true;
    if (job_.gpus < 2 || fault.node.op.empty() || fault.stuck || stop_signal() != 0) return;
    Job trial = job_;
    trial.purpose = Purpose::replay;
    trial.asked.json = false;
    trial.inspection = {fault.run.iteration, fault.run};
    ++trial.rank.gpu;
    const Outcome outcome = attempt(trial);
    if (outcome.fault || outcome.status == 0) fault.recurred_elsewhere = outcome.fault.has_value();
    fault.stuck = outcome.fault && outcome.fault->stuck;
  }

  void dismiss() {
    suspect_->ends_run = false;
    report(*std::exchange(suspect_, {}));
  }

  void report(const FaultReport& fault) const {
    const RunFolder& folder = job_.folder;
    say(fault_text(fault, job_.wording));
    if (job_.purpose == Purpose::replay) {
      if (job_.asked.json) std::fputs(fault_json(fault, job_.wording).c_str(), stdout);
    } else if (folder.holds_run()) {
      with_patience(storage_patience(job_.options.watchdog.seconds),
                    [&] { append_line(folder.faults(), fault_json(fault, job_.wording)); });
    }
  }

  int conclude(const Outcome& outcome) const {
    if (!outcome.refusal.empty()) throw InputError(outcome.refusal);
    if (outcome.fault) report(*outcome.fault);
    return outcome.status;
  }

  Job job_;
  std::vector<std::uint32_t> injections_fired_;
  std::optional<FaultReport> suspect_;  // the fault that the current attempt inspects
};

}  // namespace

int supervise(const Job& job) {
  catch_stop_signals();
  Supervisor supervisor(job);
  if (job.purpose == Purpose::replay) return supervisor.run_replay();
  return job.launched ? supervisor.run_launched() : supervisor.run();
}

}  // namespace cairn
