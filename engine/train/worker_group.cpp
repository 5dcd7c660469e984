#include "engine/train/worker_group.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <thread>

#include <fmt/format.h>

#include "engine/io/console.h"

namespace cairn {
namespace {

// Time is counted in ticks, so that a suspended job does not seem to have stalled.
constexpr std::chrono::duration<double> kTick{0.01};
constexpr int kTicksBetweenHosts = 25;
// A driver may take seconds to free a large GPU.
constexpr double kLeastSecondsToDie = 5;
constexpr double kMostSecondsToDie = 30;

}  // namespace

WorkerGroup::WorkerGroup(const Job& job, Hosts* hosts, std::vector<std::uint32_t>& injections_fired)
    : job_(job), hosts_(hosts), injections_fired_(injections_fired) {
  injections_fired.resize(job.rank.world_size);
  for (int index = 0; index < (hosts == nullptr ? job.rank.world_size : 1); ++index) {
    Job own = job;
    if (hosts == nullptr) own.rank.index = index;
    own.rank.gpu = job.gpus == 0 ? 0 : (job.rank.gpu + index) % job.gpus;
    workers_.emplace_back(own, injections_fired[own.rank.index]);
  }
}

int WorkerGroup::completed() const {
  int least = std::numeric_limits<int>::max();
  for (const Worker& worker : workers_) least = std::min(least, worker.heartbeat().completed.load());
  return least;
}

void WorkerGroup::stop(int signal) {
  for (const Worker& worker : workers_) worker.heartbeat().stop = signal;
}

Outcome WorkerGroup::wait(const std::function<void()>& meanwhile) {
  std::optional<Outcome> outcome;
  for (int tick = 0; !outcome; ++tick) {
    std::this_thread::sleep_for(kTick);
    if (stop_signal() != 0) outcome = heed_signal();
    for (Worker& worker : workers_) worker.observe(kTick.count());
    const Worker& liveliest = *std::ranges::min_element(workers_, {}, &Worker::stalled_seconds);
    all_stalled_seconds_ = liveliest.stalled_seconds() == 0 ? 0 : all_stalled_seconds_ + kTick.count();
    if (hosts_ != nullptr && tick % kTicksBetweenHosts == 0) {
      hosts_->publish(liveliest.running() && !liveliest.is_waiting());
      // A rank that is busy has its own watchdog.
      if (all_stalled_seconds_ > patience_ / 4 && hosts_->look()) all_stalled_seconds_ = 0;
      if (const auto status = hosts_->ending(); status && !may_be_saving()) outcome = {*status};
    }
    if (meanwhile) meanwhile();
    if (!outcome) outcome = judge();
  }
  // The reason is claimed before the other ranks can see this one go.
  if (hosts_ != nullptr && (outcome->fault || !outcome->refusal.empty()) && !hosts_->claim_ending(outcome->status)) {
    outcome = {hosts_->ending().value_or(kFaultStatus)};
  }
  if (!kill_all() && outcome->fault) outcome->fault->stuck = true;
  for (const Worker& worker : workers_) injections_fired_[worker.rank()] = worker.heartbeat().injections_fired;
  return *outcome;
}

std::optional<Outcome> WorkerGroup::heed_signal() {
  // A terminal and a launcher may each pass on the same Ctrl-C.
  constexpr int kTicksOfOnePress = 30;
  stop(stop_signal());
  const bool leads = workers_[0].rank() == 0;
  if (stopping_ticks_++ == 0 && leads && writes_ && completed() >= 0) {
    say(stop_signal() == SIGINT ? "Saving. Press Ctrl-C again to quit without it." : "Saving.");
  }
  if (stopping_ticks_ <= kTicksOfOnePress) heard_interrupts_ = interrupts();
  if (interrupts() == heard_interrupts_) return {};
  if (leads) say("Quit without saving. To go on from the last checkpoint:\n  " + job_.wording.resume);
  return Outcome{128 + SIGINT};
}

// Once another rank has ended the job, the first finds its link broken and saves. On a GPU it would wait for ever.
bool WorkerGroup::may_be_saving() {
  const Worker& first = workers_[0];
  seconds_since_ending_ += kTicksBetweenHosts * kTick.count();
  if (first.rank() != 0 || !first.running()) return false;
  return first.heartbeat().activity == Activity::saving
             ? seconds_since_ending_ < patience_
             : !first.heartbeat().on_gpu && seconds_since_ending_ < kMostSecondsToDie;
}

// The next attempt needs the memory that they hold.
bool WorkerGroup::kill_all() {
  for (const Worker& worker : workers_) worker.kill();
  const auto all_gone = [&] { return std::ranges::all_of(workers_, &Worker::gone); };
  const long ticks = std::lround(std::clamp(patience_, kLeastSecondsToDie, kMostSecondsToDie) / kTick.count());
  for (long tick = 0; tick < ticks && !all_gone(); ++tick) {
    std::this_thread::sleep_for(kTick);
    for (Worker& worker : workers_) worker.observe(kTick.count());
  }
  for (const Worker& worker : workers_) {
    if (!worker.gone()) say(fmt::format("warning: rank {}, process {}, outlives SIGKILL", worker.rank(), worker.pid()));
  }
  return all_gone();
}

std::optional<Outcome> WorkerGroup::judge() {
  // A crash comes first, as it may have caused the other ranks' errors.
  for (const bool crashed : {true, false}) {
    for (const Worker& worker : workers_) {
      if (crashed != worker.crashed()) continue;
      if (worker.ending() == Ending::bad_input) return Outcome{kBadInputStatus, {}, worker.heartbeat().finding.first()};
      if (const auto fault = worker.fault(patience_)) {
        return Outcome{fault->kind == FaultKind::damage ? kBadInputStatus : kFaultStatus, fault};
      }
    }
  }
  const auto all_ended = [&](Ending ending) {
    return std::ranges::count(workers_, ending, &Worker::ending) == std::ssize(workers_);
  };
  if (all_ended(Ending::done)) return Outcome{};
  if (all_ended(Ending::stopped)) return Outcome{128 + workers_[0].heartbeat().stop};
  // Before the first step there is nothing to save.
  if (stop_signal() != 0 && (completed() < 0 || !writes_)) {
    if (hosts_ != nullptr) hosts_->claim_ending(128 + stop_signal());
    return Outcome{128 + stop_signal()};
  }
  if (all_stalled_seconds_ > patience_ || std::ranges::none_of(workers_, &Worker::running)) return lost_link();
  return {};
}

Outcome WorkerGroup::lost_link() {
  const auto lost = std::ranges::find(workers_, Ending::peer_lost, &Worker::ending);
  const Worker& witness = lost == workers_.end() ? workers_[0] : *lost;
  FaultReport fault =
      fault_in_flight(witness.heartbeat(), witness.rank(), FaultKind::link,
                      lost == workers_.end() ? fmt::format("every rank has waited for another for {} s", patience_)
                                             : witness.heartbeat().finding.first());
  if (const auto silent = hosts_ == nullptr ? std::vector<int>{} : hosts_->silent_ranks(); !silent.empty()) {
    fault.rank = silent[0];
    fault.items.clear();
    fault.finding = fmt::format("rank {} has gone silent, as rank {} found", fmt::join(silent, ", "), witness.rank());
  }
  return {kFaultStatus, fault};
}

}  // namespace cairn
