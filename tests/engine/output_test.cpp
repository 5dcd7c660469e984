#include "engine/io/output.h"

#include <csignal>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/files.h"

namespace cairn::test {
namespace {

bool is_result(const fs::path& file) { return read_head(file, 6) == "result"; }

TEST(Outputs, JudgeALinkByItsTargetAndWriteThroughIt) {
  const TempFolder folder;
  fs::create_symlink("far/target", folder / "near");
  fs::create_symlink("near", folder / "link");
  for (const char* text : {"", "result 1", "result 2", "notes"}) {
    Output(folder / "link", is_result).write(text);
    EXPECT_EQ(read_file(folder / "far/target"), text);
  }
  EXPECT_TRUE(fs::is_symlink(folder / "link") && fs::is_symlink(folder / "near"));
  EXPECT_THAT([&] { Output(folder / "link", is_result); }, is_rejected("link exists"));
}

TEST(Outputs, RefuseAPlaceThatCannotBeWrittenAndMakeNothing) {
  const TempFolder folder;
  folder.write("file", "result");
  fs::create_symlink("loop", folder / "loop");
  fs::create_symlink("gone", folder / "dangling");
  for (const std::string& name : {std::string(300, 'a'), {"."}, {"new/"}, {"file/a/b"}, {"loop"}, {"dangling/a"}}) {
    EXPECT_THAT([&] { Output(folder / name, is_result); }, is_rejected("cannot write")) << name;
  }
  const Output unused(folder / "new/file");
  EXPECT_FALSE(fs::exists(folder / "new"));
}

TEST(Outputs, ShareThePositionOfAnOpenDescriptor) {
  const TempFolder folder;
  const int descriptor = open(folder.write("log", "").c_str(), O_WRONLY | O_CLOEXEC);
  ASSERT_EQ(write(descriptor, "1", 1), 1);
  Output(fmt::format("/proc/self/fd/{}", descriptor)).write("2");
  ASSERT_EQ(write(descriptor, "3", 1), 1);
  close(descriptor);
  EXPECT_EQ(read_file(folder / "log"), "123");
}

TEST(GrowingOutputs, AreWholeAfterEachAppendEvenIfItFails) {
  const TempFolder folder;
  const fs::path path = folder.write("list", "result of an earlier call");
  GrowingOutput list(Output(path, is_result), "[", "]\n");
  EXPECT_EQ(read_file(path), "[]\n");
  list.append("1");
  EXPECT_EQ(read_file(path), "[1]\n");

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{8, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  const auto overfill = [&] {
    setrlimit(RLIMIT_FSIZE, &tight);
    const std::shared_ptr<void> restore(nullptr, [&](void*) { setrlimit(RLIMIT_FSIZE, &usual); });
    list.append(",23456789");
  };
  EXPECT_THAT(overfill, fails_with<StorageError>("list: cannot write"));
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(read_file(path), "[1]\n");
}

}  // namespace
}  // namespace cairn::test
