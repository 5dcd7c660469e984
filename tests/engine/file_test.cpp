#include "tests/support/files.h"

namespace cairn::test {
namespace {

TEST(AtomicFiles, AppearWholeOrNotAtAll) {
  const TempFolder folder;
  const fs::path path = folder.write("new folder/é.bin", "old");
  const auto entries = [&] { return std::distance(fs::directory_iterator(path.parent_path()), {}); };
  for (const bool commit : {false, true}) {
    {
      AtomicFile file(path);
      file.write(std::string("ne\0", 3));
      file.write("w");
      EXPECT_EQ(read_file(path), "old");
      if (commit) file.commit();
    }
    EXPECT_EQ(read_file(path), commit ? std::string("ne\0w", 4) : "old");
    EXPECT_EQ(entries(), 1);
  }
}

// As in two containers, whose processes have the same PID.
TEST(AtomicFiles, OfOneNameAndOneProcessDoNotMix) {
  const TempFolder folder;
  const fs::path path = folder / (std::string(240, 'a') + ".safetensors");
  AtomicFile first(path);
  first.write("first");
  const fs::path partial = *fs::directory_iterator(folder.path());
  EXPECT_EQ(partial.stem().stem().extension(), ".safetensors");
  write_file(path, "the second");
  first.commit();
  EXPECT_EQ(read_file(path), "first");
}

TEST(AtomicFiles, FailuresNameTheFileAndLoseNothing) {
  const TempFolder folder;
  const fs::path file = folder.write("full/file", "kept");
  EXPECT_THAT([&] { read_file(folder / "absent"); }, is_rejected("absent", "No such file"));
  EXPECT_THAT([&] { read_file(folder / "full"); }, is_rejected("full", "directory"));
  EXPECT_THAT([&] { write_file(file / "below", ""); }, is_rejected("file/below", "cannot write"));
  EXPECT_THAT([&] { write_file(folder / "full", ""); }, is_rejected("full", "cannot write"));
  EXPECT_EQ(read_file(file), "kept");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

}  // namespace
}  // namespace cairn::test
