#include <omp.h>

#include "engine/cpu/limits.h"
#include "tests/support/files.h"

namespace cairn {
namespace {

// A machine with 8 MiB available, whose process is in the given control groups.
class CpuLimits : public testing::Test {
 protected:
  void join(std::string_view groups) const {
    root.write("proc/meminfo", "MemTotal:  16384 kB\nMemFree:  100 kB\nMemAvailable:  8192 kB\n");
    root.write("proc/self/cgroup", groups);
  }

  test::TempFolder root;
};

TEST_F(CpuLimits, AreTheMachinesWhereNoGroupSetsAny) {
  join("0::/job\n");
  root.write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  root.write("sys/fs/cgroup/job/memory.max", "max\n");
  EXPECT_EQ(usable_cores(root.path()), omp_get_num_procs());
  EXPECT_EQ(usable_memory(root.path()), 8192 * 1024);
}

TEST_F(CpuLimits, AreTheTightestOfAnyAncestor) {
  join("0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
  root.write("sys/fs/cgroup/pod/memory.max", "5000\n");
  root.write("sys/fs/cgroup/pod/memory.current", "1000\n");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "400000 100000\n");
  root.write("sys/fs/cgroup/pod/job/memory.max", "9000\n");
  EXPECT_EQ(usable_cores(root.path()), 1);
  EXPECT_EQ(usable_memory(root.path()), 4000);
}

TEST_F(CpuLimits, CountCachedFilesAsFree) {
  join("0::/\n");
  root.write("sys/fs/cgroup/memory.max", "5000\n");
  root.write("sys/fs/cgroup/memory.current", "4500\n");
  root.write("sys/fs/cgroup/memory.stat", "anon 1500\ninactive_file 2000\nactive_file 1000\n");
  EXPECT_EQ(usable_memory(root.path()), 3500);
}

TEST_F(CpuLimits, LeaveNoMemoryToAGroupOverItsLimit) {
  join("0::/\n");
  root.write("sys/fs/cgroup/memory.max", "5000\n");
  root.write("sys/fs/cgroup/memory.current", "6000\n");
  EXPECT_EQ(usable_memory(root.path()), 0);
}

TEST_F(CpuLimits, FollowVersionOneInAContainerThatHidesItsPath) {
  join("5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n3:cpuset:/\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 7\ntotal_inactive_file 500\n");
  EXPECT_EQ(usable_cores(root.path()), 1);
  EXPECT_EQ(usable_memory(root.path()), 2500);

  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(usable_cores(root.path()), omp_get_num_procs());
}

}  // namespace
}  // namespace cairn
