#include "engine/train/checkpoint.h"

#include <cmath>

#include "tests/support/files.h"

namespace cairn::test {
namespace {

class Checkpoints : public testing::Test {
 protected:
  void write(int iteration, float momentum) {
    Snapshot& snapshot = writer_.snapshot();
    snapshot.iteration = iteration;
    snapshot.weights.resize(ParameterLayout({parameter_}).size());
    for (std::size_t at = 0; at < 6; ++at) snapshot.weights[at] = static_cast<float>(10 * iteration + at);
    snapshot.state["momentum"].assign(snapshot.weights.size(), momentum);
    writer_.write();
  }

  TempFolder folder_;
  Parameter parameter_{.name = "w", .shape = {2, 3}, .file_axes = {1, 0}, .file_shape = {3, 2}};
  BackgroundWriter background_{0};
  CheckpointWriter writer_{background_, folder_.path(), ParameterLayout({parameter_}), 2};
};

TEST_F(Checkpoints, ThreadsWriteEachWholeAndKeepTheNewest) {
  for (int iteration = 1; iteration <= 12; ++iteration) {
    write(iteration, 0.5F);
    background_.poll();
  }
  background_.wait();
  const std::vector<CheckpointFile> files = list_checkpoints(folder_.path());
  ASSERT_EQ(files.size(), 2U);
  EXPECT_EQ(files[0].iteration, 11);
  EXPECT_THAT(TensorFile(files[1].path).floats("w"), testing::ElementsAre(120, 123, 121, 124, 122, 125));
  EXPECT_THAT(TensorFile(files[1].path).floats("optimizer/momentum/w"), testing::Each(0.5F));
}

TEST_F(Checkpoints, ThreadsRepeatAWriteAndGiveTheSameBytes) {
  BackgroundWriter patient(30);
  CheckpointWriter writer(patient, folder_ / "away/checkpoints", ParameterLayout({parameter_}), 1);
  folder_.write("away", "a file in the folder's place");
  writer.snapshot().weights = {0, 1, 2, 3, 4, 5};
  writer.write();
  std::this_thread::sleep_for(std::chrono::milliseconds(350));
  fs::remove(folder_ / "away");
  patient.wait();
  EXPECT_THAT(TensorFile(list_checkpoints(folder_ / "away/checkpoints").at(0).path).floats("w"),
              testing::ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST_F(Checkpoints, ThreadsWriteNothingAfterAVitalFailure) {
  const auto fail = [] { throw StorageError("full"); };
  int written = 0;
  background_.post(fail, BackgroundWriter::Need::optional);
  background_.post([&] { ++written; });
  background_.post(fail);
  background_.post([&] { ++written; });
  EXPECT_THROW(background_.wait(), StorageError);
  EXPECT_EQ(written, 1);
}

TEST_F(Checkpoints, ThreadsRefuseAStateThatIsNotFinite) {
  write(1, NAN);
  EXPECT_THROW(background_.wait(), NonFiniteState);
  EXPECT_TRUE(fs::is_empty(folder_.path()));
}

}  // namespace
}  // namespace cairn::test
