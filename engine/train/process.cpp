#include "engine/train/process.h"

#include <bit>
#include <csignal>
#include <cstring>
#include <system_error>

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cairn {
namespace {

std::atomic<int> own_stop;
std::atomic<int> own_interrupts;
std::atomic<std::atomic<int>*> stop_flag = &own_stop;  // in a worker, its heartbeat's

Heartbeat* map_heartbeat() {
  void* pages = mmap(nullptr, sizeof(Heartbeat), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map a worker's heartbeat");
  return static_cast<Heartbeat*>(pages);
}

[[noreturn]] void become_worker(const Job& job, Heartbeat& heartbeat, pid_t supervisor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(1);
  stop_flag = &heartbeat.stop;
  work(job, heartbeat);
}

}  // namespace

void catch_stop_signals(SecondInterrupt second) {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // under nohup
    action.sa_handler = [](int caught) {
      own_interrupts += caught == SIGINT;
      *stop_flag = caught;
    };
    action.sa_flags = SA_RESTART | (number == SIGINT && second == SecondInterrupt::kills ? SA_RESETHAND : 0);
    sigaction(number, &action, nullptr);
  }
  // A closed pipe and a file size limit then show as failed writes.
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
}

int stop_signal() { return own_stop; }
int interrupts() { return own_interrupts; }

Worker::Worker(const Job& job, std::uint32_t injections_fired)
    : rank_(job.rank.index),
      alone_(job.rank.world_size == 1),
      heartbeat_(map_heartbeat(), [](Heartbeat* heartbeat) { munmap(heartbeat, sizeof(Heartbeat)); }) {
  heartbeat_->injections_fired = injections_fired;
  heartbeat_->completed = -1;
  std::fflush(nullptr);
  const pid_t supervisor = getpid();
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (pid_ == 0) become_worker(job, *heartbeat_, supervisor);
}

Worker::~Worker() { kill(); }

void Worker::kill() const {
  if (!gone()) ::kill(pid_, SIGKILL);
}

void Worker::observe(double seconds) {
  if (int status = 0; !gone() && waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
  // A stray write may have reached the heartbeat.
  if (const Ending left = heartbeat_->ending; left >= Ending::done && left <= Ending::peer_lost) ending_ = left;
  const auto& [run, node] = heartbeat_->position;
  const std::array<std::int32_t, 5> now{run[0], run[1], run[2], node, static_cast<std::int32_t>(heartbeat_->beats)};
  const bool untimed =
      running() && (heartbeat_->activity == Activity::starting || heartbeat_->activity == Activity::scoring);
  stalled_seconds_ = untimed || now != progress_ ? 0 : stalled_seconds_ + seconds;
  progress_ = now;
}

bool Worker::is_waiting() const {
  if (alone_ || heartbeat_->activity == Activity::waiting) return !alone_;
  // A GPU waits for the sums after the accumulation's last node, while its host waits for it.
  const auto run = std::bit_cast<RunName>(heartbeat_->position.run);
  return heartbeat_->on_gpu && heartbeat_->activity == Activity::computing && run.stage == Stage::accumulate &&
         heartbeat_->position.node == heartbeat_->node_counts[static_cast<int>(Stage::accumulate)];
}

std::optional<FaultReport> Worker::fault(double patience) const {
  if (running()) {
    if (is_waiting() || stalled_seconds_ < patience) return {};
    return fault_in_flight(*heartbeat_, rank_, FaultKind::hang, fmt::format("no progress for {} s", patience));
  }
  if (!ending()) {
    const int signal = WIFSIGNALED(*status_) ? WTERMSIG(*status_) : 0;
    const char* name = signal == 0 ? nullptr : sigabbrev_np(signal);
    return fault_in_flight(*heartbeat_, rank_, FaultKind::crash,
                           name != nullptr ? fmt::format("SIG{} ({})", name, strsignal(signal))
                                           : fmt::format("the worker ended with status {:#x}", *status_));
  }
  if (crashed() || ending() == Ending::failed) {
    return fault_in_flight(*heartbeat_, rank_, crashed() ? FaultKind::crash : FaultKind::library,
                           heartbeat_->finding.first());
  }
  return ending() == Ending::noticed ? std::optional(noticed_fault(*heartbeat_)) : std::nullopt;
}

}  // namespace cairn
