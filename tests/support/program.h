#pragma once

#include <csignal>
#include <string>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/files.h"

namespace cairn::test {

struct Outcome {
  int status = 0;  // the exit status, or 128 + the signal that ended it
  std::string out;
  std::string err;
};

// The built program, running in the background. One that is not waited for is killed.
class Process {
 public:
  // `folder` is its working folder.
  explicit Process(std::vector<std::string> arguments, const fs::path& folder = ".") {
    // The variable lets these tests run a program that was built with a sanitizer.
    const char* other = std::getenv("CAIRN_PROGRAM");
    const char* program = other != nullptr ? other : CAIRN_PROGRAM;
    arguments.insert(arguments.begin(), program);
    std::vector<char*> pointers(arguments.size() + 1);
    for (std::size_t index = 0; index < arguments.size(); ++index) pointers[index] = arguments[index].data();

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, streams_.write("out", "").c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, streams_.write("err", "").c_str(), O_WRONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    const int error = posix_spawn(&pid_, program, &actions, nullptr, pointers.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), program);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    signal(SIGKILL);
    reap(0);
  }

  pid_t pid() const { return pid_; }
  bool running() { return !reap(WNOHANG); }
  void signal(int number) const {
    if (!ended_) kill(pid_, number);
  }
  // What it has printed so far.
  std::string err() const { return read_file(streams_ / "err"); }

  Outcome wait() {
    reap(0);
    return {WIFEXITED(status_) ? WEXITSTATUS(status_) : 128 + WTERMSIG(status_), read_file(streams_ / "out"), err()};
  }

 private:
  bool reap(int options) {
    if (!ended_) ended_ = TEMP_FAILURE_RETRY(waitpid(pid_, &status_, options)) != 0;
    return ended_;
  }

  TempFolder streams_;
  pid_t pid_ = 0;
  int status_ = 0;
  bool ended_ = false;
};

inline Outcome run_cairn(std::vector<std::string> arguments, const fs::path& folder = ".") {
  return Process(std::move(arguments), folder).wait();
}

// Commands run in a folder of their own.
class CommandTest : public testing::Test {
 protected:
  Outcome cairn(const std::vector<std::string>& arguments, int status = 0) const {
    Outcome outcome = run_cairn(arguments, folder_.path());
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return outcome;
  }

  TempFolder folder_;
};

}  // namespace cairn::test
