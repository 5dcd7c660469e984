#include "tests/fuzz/targets.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

void mutate(std::string& bytes, Dice& dice) {
  static const std::vector<std::string> kPieces = {
      "0", "1", "7", "-", ".",    "1e308", "4294967296", "18446744073709551615", "\"", "\\", "[", "]", "{",
      "}", ",", "<", ">", "null", "\xFF",  {'\0'}};
  const int size = static_cast<int>(bytes.size());
  const int at = dice(size + 1);
  const std::string piece = dice(4) == 0 ? bytes.substr(dice(size + 1), dice(30)) : kPieces[dice(kPieces.size())];
  bytes.replace(at, dice(3), dice(5) == 0 ? "" : piece);
}

TEST(Parsers, RefuseChangedFilesOrReadThemSoundly) {
  const TempFolder folder;
  for (const auto& [name, target] : fuzz::kTargets) {
    Dice dice;
    int accepted = 0;
    int refused = 0;
    for (const fs::path& file : fs::directory_iterator(fs::path(CAIRN_SOURCE_DIR) / "tests/fuzz/seeds" / name)) {
      const std::string seed = read_file(file);
      ASSERT_NO_THROW(target(seed, folder.path())) << file;
      for (int round = 0; round < 1500; ++round) {
        std::string bytes = seed;
        for (int changes = 1 + dice(2); changes > 0; --changes) mutate(bytes, dice);
        ASSERT_NO_THROW(++(fuzz::accepts(target, bytes, folder.path()) ? accepted : refused)) << name << ": " << bytes;
      }
    }
    EXPECT_GT(std::min(accepted, refused), 10) << name;
  }
}

}  // namespace
}  // namespace cairn::test
