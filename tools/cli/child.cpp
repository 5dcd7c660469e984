#include "tools/cli/child.h"

#include <csignal>
#include <cstring>
#include <fstream>
#include <system_error>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/io/file.h"

namespace cairn {
namespace {

[[noreturn]] void answer_and_exit(const std::function<std::string()>& work, const fs::path& answer) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    _exit((std::ofstream(answer) << work() << std::flush) ? 0 : 1);
  } catch (const std::exception& error) {
    std::ofstream(answer) << error.what();
    _exit(dynamic_cast<const InputError*>(&error) != nullptr ? kBadInputStatus : 1);
  }
}

}  // namespace

std::future<std::string> in_child(const std::function<std::string()>& work) {
  const int memory = memfd_create("answer", MFD_CLOEXEC);
  const fs::path answer = fmt::format("/proc/self/fd/{}", memory);
  const pid_t child = memory < 0 ? -1 : fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) answer_and_exit(work, answer);
  return std::async(std::launch::deferred, [=] {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    std::string text = read_file(answer);
    close(memory);
    if (WIFSIGNALED(status))
      throw std::runtime_error(fmt::format("its process ended: {}", strsignal(WTERMSIG(status))));
    if (WEXITSTATUS(status) == kBadInputStatus) throw InputError(text);
    if (status != 0) throw std::runtime_error(text);
    return text;
  });
}

}  // namespace cairn
