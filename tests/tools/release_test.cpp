// What earlier releases wrote, as tests/fixtures/make_release.py packs it.

#include "tests/support/training.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

// A finished run of 9 iterations, with a checkpoint after 5. Another processor may round otherwise.
class Release020 : public TrainingTest {
 protected:
  void SetUp() override {
    const std::string unpack =
        fmt::format("tar -xzmf '{}/tests/fixtures/0.2.0.tar.gz' -C '{}' --no-same-owner --no-overwrite-dir",
                    CAIRN_SOURCE_DIR, folder_.path().string());
    ASSERT_EQ(std::system(unpack.c_str()), 0);
    recorded_ = lines("run/metrics.jsonl");
  }

  Outcome resume(const std::vector<std::string>& more = {}, int status = 0) const {
    return cairn(Arguments{"resume", "run", "--set", "data.root=."} + settings(more), status);
  }

  std::vector<json> recorded_;
};

TEST_F(Release020, ItsModelsAndCheckpointsFindWhatTheyFoundThen) {
  const json expected = json::parse(read_file(folder_ / "predicted/detections.json"));
  for (const char* model : {"run", "run/model.safetensors", "run/checkpoints/0000000009.safetensors"}) {
    const json found =
        json::parse(cairn({"predict", model, "0.png", "--out", "now", "--min-score", "0", "--json"}).out);
    ASSERT_EQ(found.size(), 3U);
    for (std::size_t at = 0; at < found.size(); ++at) {
      EXPECT_EQ(found[at]["category"], expected[at]["category"]);
      EXPECT_NEAR(found[at]["score"], expected[at]["score"], 1e-5);
      for (int side = 0; side < 4; ++side) EXPECT_NEAR(found[at]["bbox"][side], expected[at]["bbox"][side], 1e-3);
    }
  }
  EXPECT_EQ(json::parse(cairn({"eval", "run", "--set", "data.root=.", "--json"}).out)["box"],
            json::parse(read_file(folder_ / "run/eval.json"))["box"]);
  cairn({"report", "run", "--set", "data.root=."});
  cairn({"train", "config.yaml", "--out", "tuned", "--set", "model.weights=run/best.safetensors"});
  EXPECT_LT(lines("tuned/metrics.jsonl").at(0)["losses"]["loss_cls"],
            0.95 * recorded_[0]["losses"].value("loss_cls", 0.));
}

TEST_F(Release020, ItsUnfinishedRunGoesOnAsItDidThen) {
  for (const char* file : {"checkpoints/0000000009.safetensors", "model.safetensors", "best.safetensors"}) {
    fs::remove(folder_ / "run" / file);
  }
  EXPECT_THAT(resume().err, HasSubstr("after iteration 5"));
  const std::vector<json> log = lines("run/metrics.jsonl");
  ASSERT_EQ(log.size(), 9U);
  for (std::size_t at = 5; at < log.size(); ++at) {
    EXPECT_EQ(log[at]["lr"], recorded_[at]["lr"]);
    EXPECT_NEAR(log[at]["loss"], recorded_[at]["loss"], 1e-4);
    EXPECT_NEAR(log[at]["grad_norm"], recorded_[at]["grad_norm"], 1e-4);
  }
}

TEST_F(Release020, ItsFinishedRunIsExtendedAtTheFullRate) {
  resume({"solver.iterations=18"});
  const std::vector<json> log = lines("run/metrics.jsonl");
  EXPECT_EQ(log.at(9)["lr"], 0.01);
  EXPECT_EQ(log.at(12)["lr"], 0.001);
}

// Release 0.2.0 dropped a box that was dragged backwards, so such a box is no part of its run's fingerprint.
TEST_F(Release020, ItsRunGoesOnWithoutTheObjectsThatAreNowMended) {
  json coco = json::parse(read_file(folder_ / "data.json"));
  coco["annotations"].push_back(coco["annotations"][0]);
  coco["annotations"].back()["bbox"] = {20, 20, -10, -10};
  folder_.write("data.json", coco.dump());
  for (const char* length : {"solver.iterations=10", "solver.iterations=11"}) {
    EXPECT_THAT(resume({length}).err, HasSubstr("goes on reading its labels as that did"));
  }
}

TEST_F(Release020, ItsEditedAnnotationsAreNamed) {
  json coco = json::parse(read_file(folder_ / "data.json"));
  coco["annotations"][0]["bbox"][0] = 4;
  folder_.write("data.json", coco.dump());
  EXPECT_THAT(resume({}, 2).err, HasSubstr("/data.json"));
}

}  // namespace
}  // namespace cairn::test
