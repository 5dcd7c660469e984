// Runs on a file system that has no locks.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/support/training.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class WithoutLocks : public TrainingTest {
 protected:
  // The filter binds one thread, and the programs that it starts.
  static void with_failing_flock(std::uint32_t error, const std::function<void()>& body) {
    const std::jthread thread([&] {
      std::array filter{sock_filter BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                        sock_filter BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_flock, 0, 1),
                        sock_filter BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                        sock_filter BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
      const sock_fprog program{filter.size(), filter.data()};
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
      if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) GTEST_SKIP() << "this kernel has no seccomp";
      body();
    });
  }

  static Arguments endless() { return train_command("run", settings({"solver.iterations=100000"})); }
  // It would end at once if it got the folder.
  Outcome second(int status) const { return cairn({"resume", "run", "--set", "solver.iterations=1"}, status); }
};

TEST_F(WithoutLocks, ASecondRunIsRefusedEvenWhileTheFirstIsSuspended) {
  with_failing_flock(ENOSYS, [&] {
    Process first(endless(), folder_.path());
    wait_for_iteration(first, "run", 1);
    EXPECT_THAT(second(2).err, HasSubstr("in use by another process"));
    first.signal(SIGSTOP);
    EXPECT_THAT(second(2).err, HasSubstr("in use by another process"));
    first.signal(SIGCONT);
    first.signal(SIGTERM);
    EXPECT_EQ(first.wait().status, 128 + SIGTERM);
    EXPECT_FALSE(fs::exists(folder_ / "run/.lease"));
  });
}

TEST_F(WithoutLocks, AKilledRunDoesNotKeepItsFolder) {
  with_failing_flock(ENOLCK, [&] {
    for (const bool whole_host : {false, true}) {
      fs::remove_all(folder_ / "run");
      Process first(endless(), folder_.path());
      wait_for_iteration(first, "run", 1);
      const std::vector<pid_t> children = workers_of(first);
      first.signal(SIGSTOP);
      for (const pid_t child : whole_host ? children : std::vector<pid_t>{}) kill(child, SIGKILL);
      first.signal(SIGKILL);
      expect_gone(children);
      EXPECT_EQ(second(0).err.contains("waiting to see"), whole_host);
    }
  });
}

TEST_F(WithoutLocks, ARunThatLosesItsFolderEnds) {
  with_failing_flock(ENOLCK, [&] {
    Process first(endless(), folder_.path());
    wait_for_iteration(first, "run", 1);
    folder_.write("run/.lease", "another 1");
    expect_gone({first.pid()});
    EXPECT_THAT(first.err(), HasSubstr("another process took"));
    EXPECT_EQ(read_file(folder_ / "run/.lease"), "another 1");
  });
}

}  // namespace
}  // namespace cairn::test
