// Deep, damaged and unread images, through the commands.

#include <opencv2/imgcodecs.hpp>

#include "engine/io/safetensors.h"
#include "tests/support/training.h"
#include "tools/detection/cairn.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Images : public TrainingTest {
 protected:
  // Replaces each value v of the data's images with scale * v + offset, in 16 bits.
  void deepen(double scale, double offset) const {
    for (int image = 0; image < 8; ++image) {
      const fs::path path = folder_ / fmt::format("data-{}.png", image);
      cv::Mat pixels;
      cv::imread(path).convertTo(pixels, CV_16U, scale, offset);
      cv::imwrite(path, pixels);
    }
  }

  Outcome predict(const std::string& model, const Arguments& more, int status = 0) const {
    return cairn(Arguments{"predict", model, "--out", "out", "--min-score", "0", "--json"} + more, status);
  }

  std::string recorded(const fs::path& model) const { return TensorFile(folder_ / model).metadata().at("config"); }
  std::string bytes(const fs::path& file) const { return read_file(folder_ / file); }
  double last_loss(const fs::path& run) const { return lines(run / "metrics.jsonl").back().at("loss"); }

  const Arguments short_ = settings({"solver.iterations=2"});
};

TEST_F(Images, ANarrowBandTrainsAndPredictsAsItsEightBitTwin) {
  train("plain", short_ + with_validation());
  const std::string found = predict("plain", {"data-0.png"}).out;
  const std::string picture = bytes("out/data-0.png");
  EXPECT_THAT(recorded("plain/model.safetensors"), Not(HasSubstr("range")));

  deepen(4095.0 / 255, 0);
  const Outcome in_run = predict("plain", {"data-0.png"});
  EXPECT_EQ(in_run.out, found);
  EXPECT_THAT(in_run.err, Not(HasSubstr("warning")));

  train("deep", short_ + with_validation());
  EXPECT_THAT(recorded("deep/model.safetensors"), HasSubstr("range: [0, 4095]"));
  EXPECT_EQ(last_loss("deep"), last_loss("plain"));
  fs::copy(folder_ / "deep/best.safetensors", folder_ / "copy.safetensors");
  EXPECT_EQ(predict("copy.safetensors", {"data-0.png"}).out, found);
  EXPECT_EQ(bytes("out/data-0.png"), picture);

  Model model(folder_ / "copy.safetensors", {"device=cpu"});
  const double score = json::parse(found).at(0)["score"];
  EXPECT_NEAR(model.detect_file(folder_ / "data-0.png", 0).at(0).score, score, 1e-4);
  EXPECT_NEAR(model.detect(cv::imread(folder_ / "data-0.png", cv::IMREAD_UNCHANGED), 0).at(0).score, score, 1e-4);

  deepen(1, 30000);
  EXPECT_THAT(predict("deep", {"data-0.png"}).err, HasSubstr("from 0 to 4095, so it sees data-0.png as nearly blank"));
}

TEST_F(Images, ARunThatRecordsNoRangeKeepsTheHighByte) {
  deepen(16, 0);
  const Arguments four =
      settings({"solver.iterations=4", "solver.decay_at=[3]", "checkpoint.every=2", "checkpoint.keep=9"});
  train("full", four + settings({"input.range=full"}));

  // As release 0.2.0 left it: with a checkpoint after 2 iterations, and without the key.
  fs::create_directories(folder_ / "old/checkpoints");
  fs::copy(folder_ / "full/metrics.jsonl", folder_ / "old");
  const auto without_range = [](std::string yaml) { return yaml.erase(yaml.find("  range: full\n"), 14); };
  folder_.write("old/config.yaml", without_range(bytes("full/config.yaml")));
  const TensorFile checkpoint(folder_ / "full/checkpoints/0000000002.safetensors");
  Metadata metadata = checkpoint.metadata();
  for (const char* key : {"config", "run"}) metadata[key] = without_range(metadata.at(key));
  std::vector<std::vector<float>> values;
  std::vector<TensorView> tensors;
  for (const auto& [name, entry] : checkpoint.entries()) {
    tensors.push_back({name, entry.shape, values.emplace_back(checkpoint.floats(name))});
  }
  write_tensors(folder_ / "old/checkpoints/0000000002.safetensors", tensors, metadata);

  EXPECT_THAT(train("old", four).err, HasSubstr("after iteration 2"));
  EXPECT_EQ(last_loss("old"), last_loss("full"));
  EXPECT_THAT(recorded("old/model.safetensors"), Not(HasSubstr("range")));
  const Outcome outcome = predict("old", {"data-0.png"});
  EXPECT_THAT(outcome.err, HasSubstr("nearly blank"));
  EXPECT_EQ(outcome.out, predict("full", {"data-0.png"}).out);
}

TEST_F(Images, EvalLeavesOutWhatIsDamagedAndPredictAccountsForEveryFile) {
  train("run", short_ + with_validation());
  const cv::Mat first = cv::imread(folder_ / "data-0.png");
  const cv::Mat second = cv::imread(folder_ / "data-1.png");
  folder_.write("in/a.gif", "GIF89a");
  folder_.write("in/notes.txt", "");
  folder_.write("more/unnamed", bytes("data-1.png"));
  cv::imwrite(folder_ / "in/b.tif", std::vector{first, second});
  cv::imwrite(folder_ / "in/c.pnm", first);
  fs::create_directory_symlink("../more", folder_ / "in/link");
  const Outcome outcome = predict("run", {"in"}, 2);
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("passed over: in/a.gif: GIF"), HasSubstr("1 .txt")));
  std::map<std::string, json> boxes;
  for (const json& one : json::parse(outcome.out)) boxes[one["file"]].push_back(one["bbox"]);
  EXPECT_EQ(boxes.size(), 4);
  EXPECT_EQ(boxes.at("in/b.tif"), boxes.at("in/c.pnm"));
  EXPECT_EQ(boxes.at("in/b.tif#2"), boxes.at("in/link/unnamed"));
  EXPECT_EQ(read_image_size(folder_ / "out/b-2.tif"), read_image_size(folder_ / "out/unnamed.jpg"));

  const auto damage = [&](const std::string& name) { folder_.write(name, bytes(name).replace(50, 8, "damaged!")); };
  damage("data-1.png");
  const Outcome scored = cairn({"eval", "run", "--json", "--ranks", "2"});
  EXPECT_THAT(scored.err, testing::ContainsRegex("left out of the scores: .*data-1.png"));
  folder_.write("rest.txt", "0\n2\n3\n4\n5\n6\n7\n");
  EXPECT_EQ(json::parse(scored.out)["box"],
            json::parse(cairn({"eval", "run", "--json", "--set", "data.val.list=rest.txt"}).out)["box"]);
  EXPECT_THAT(cairn({"report", "run"}).err, Not(HasSubstr("no results")));
  damage("data-2.png");
  damage("data-3.png");
  EXPECT_THAT(cairn({"eval", "run"}, 2).err, HasSubstr("3 of 8 images are damaged"));
}

}  // namespace
}  // namespace cairn::test
