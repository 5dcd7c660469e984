#include "engine/train/lease.h"

#include <array>
#include <csignal>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/io/console.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

constexpr std::chrono::milliseconds kRenewal{250};
// In renewals: how long the workers of a killed holder may take to go, and how long a dead holder's file must lie
// still.
constexpr int kGrace = 8;
constexpr int kExpiry = 40;

std::string first_line(const fs::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

}  // namespace

Lease::Lease(const fs::path& folder) : file_(folder / ".lease") {
  acquire();

  // A thread would fall silent when the job is suspended, and workers could not be forked beside it.
  const pid_t holder = getpid();
  std::array<int, 2> ends{};
  std::fflush(nullptr);
  if (pipe2(ends.data(), O_CLOEXEC) == 0) keeper_ = fork();
  if (keeper_ < 0) throw std::system_error(errno, std::generic_category(), "cannot hold " + folder.string());
  close(ends[keeper_ == 0 ? 1 : 0]);
  if (keeper_ == 0) keep(holder, ends[0]);
  lifeline_ = Descriptor(ends[1]);
}

Lease::~Lease() {
  kill(keeper_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(keeper_, nullptr, 0));
  release();
}

void Lease::acquire() const {
  const std::string folder = file_.parent_path();
  std::string seen = first_line(file_);
  for (int looks = 1; !create(); ++looks) {
    std::this_thread::sleep_for(kRenewal);
    const std::string now = first_line(file_);
    if (looks <= kGrace) seen = now;
    if (now != seen && !now.empty()) reject("{} is in use by another process", folder);
    if (looks == 2 * kGrace) say(fmt::format("{} cannot be locked: waiting to see whether its last run lives", folder));
    if (looks % kExpiry == 0) fs::remove(file_);
  }
  // Two that found the same dead holder may each have removed a file. The later one's stays.
  std::this_thread::sleep_for(kRenewal);
  if (first_word(file_) != token_) reject("{} is in use by another process", folder);
}

bool Lease::create() const {
  std::ofstream file(file_, std::ios::noreplace);
  if (!file && errno == EEXIST) return false;
  if (!(file << token_ << std::flush)) fail_on_storage(file_, "write");
  return true;
}

void Lease::keep(pid_t holder, int lifeline) const {
  // Signals to the job are for the holder, which needs its folder until it has saved.
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  setsid();
  pollfd closed{lifeline, POLLIN};
  for (long renewals = 0; poll(&closed, 1, kRenewal.count()) <= 0; ++renewals) {
    // Opened anew each time, as NFS shows other hosts a file once it is closed.
    std::fstream file(file_);
    std::string owner;
    if (!(file >> owner)) continue;  // the storage may come back
    if (owner != token_) {
      say(fmt::format("error: another process took {} while this one did not answer", file_.parent_path().string()));
      if (getppid() == holder) kill(holder, SIGKILL);
      break;
    }
    file.clear();
    file.seekp(0) << token_ << ' ' << renewals;
  }
  release();
  _exit(0);
}

void Lease::release() const {
  if (first_word(file_) == token_) unlink(file_.c_str());
}

}  // namespace cairn
