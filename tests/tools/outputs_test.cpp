#include <set>

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "tests/support/fixtures.h"
#include "tests/support/tiny_model.h"
#include "tests/support/training.h"
#include "tools/detection/cairn.h"
#include "tools/detection/model_file.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

// A run with an untrained model, and two days' photographs of one name.
class Outputs : public TrainingTest {
 protected:
  Outputs() {
    const TinyModel model({"data.root=" + folder_.path().string(), "data.val={annotations: data.json, images: .}",
                           "data.classes=[a, b]"});
    save_model(folder_ / "run/best.safetensors", model.weights, model.config);
    folder_.write("run/config.yaml", to_yaml(model.config));
    folder_.write("run/metrics.jsonl", "");
    write_image(folder_ / "day1/a.jpg", banded_image({480, 320}));
    write_image(folder_ / "day2/a.jpg", noise_image({480, 320}));
  }

  static Arguments predict(const Arguments& inputs, const std::string& out, const std::string& min_score = "0") {
    return Arguments{"predict", "run"} + inputs + Arguments{"--out", out, "--min-score", min_score, "--threads", "1"};
  }

  std::string bytes(const fs::path& file) const { return read_file(folder_ / file); }

  void expect_spared(const Arguments& command, const std::string& file) const {
    const std::string before = bytes(file);
    EXPECT_THAT(cairn(command, 2).err, testing::AllOf(HasSubstr(file), HasSubstr("would be overwritten")));
    EXPECT_TRUE(bytes(file) == before) << file;
  }

  // The pictures of release 0.2.0 differ from today's only in this.
  void remove_signatures(const fs::path& folder) const {
    for (const fs::path& picture : list_images({folder_ / folder})) {
      fs::resize_file(picture, read_file(picture).rfind("\nDrawn by cairn"));
    }
  }

  // Runs the command, and returns the little that it wrote to a new FIFO.
  std::string through_fifo(const Arguments& command, const fs::path& name) const {
    const fs::path fifo = folder_ / name;
    fs::create_directories(fifo.parent_path());
    fs::remove(fifo);
    mkfifo(fifo.c_str(), 0600);
    const int reader = open(fifo.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    std::string text(1 << 20, '\0');
    fcntl(reader, F_SETPIPE_SZ, text.size());
    cairn(command);
    text.resize(std::max<ssize_t>(read(reader, text.data(), text.size()), 0));
    close(reader);
    EXPECT_TRUE(fs::is_fifo(fifo));
    return text;
  }

  std::set<std::string> files_in(const fs::path& results) const {
    std::set<std::string> files;
    for (const json& detection : json::parse(bytes(results))) files.insert(detection["file"]);
    return files;
  }
};

TEST_F(Outputs, PredictReplacesItsOwnPicturesAndNoPhotograph) {
  expect_spared(predict({"day1"}, "day2"), "day2/a.jpg");
  EXPECT_FALSE(fs::exists(folder_ / "day2/detections.json"));
  for (const char* day : {"day1", "day2"}) {
    cairn(predict({day, "--no-draw"}, "day2"));
    expect_spared(predict({"day1"}, "day2"), "day2/a.jpg");
  }

  cairn(predict({"day1"}, "out"));
  const std::string first = bytes("out/a.jpg");
  cairn(predict({"day2"}, "out"));
  EXPECT_TRUE(bytes("out/a.jpg") != first);
  expect_spared(predict({"out"}, "out"), "out/a.jpg");
  write_image(folder_ / "out/a.jpg", read_image(folder_ / "out/a.jpg", ChannelOrder::bgr));  // as an editor would
  expect_spared(predict({"day2"}, "out"), "out/a.jpg");

  folder_.write("labels/detections.json", R"([{"file": "a.jpg", "category": "mine"}])");
  expect_spared(predict({"day1"}, "labels"), "labels/detections.json");
}

TEST_F(Outputs, EvalReplacesItsOwnResultsAndNoOtherFile) {
  write_data("train.json", {{}});
  cairn(predict({"day1"}, "out"));
  folder_.write("theirs.json", R"([{"image_id": 0, "category_id": 0, "score": 1, "bbox": [1, 1, 9, 9]}])");
  folder_.write("run/model.safetensors", bytes("run/best.safetensors"));
  for (const char* file : {"train.json", "run/best.safetensors", "out/detections.json", "theirs.json"}) {
    expect_spared({"eval", "run/model.safetensors", "--out", file}, file);
  }
  cairn({"eval", "run", "--out", "found.json"});
  cairn({"eval", "run", "--out", "found.json", "--set", "model.detections.limit=1"});
  EXPECT_EQ(json::parse(bytes("found.json")).size(), 8);
  EXPECT_EQ(cairn({"eval", "run", "--out", "train.json/found.json"}, 2).out, "") << "it scored first";
}

TEST_F(Outputs, CheckSampleAndReportReplaceOnlyTheirOwnFiles) {
  const Arguments check{"check", "tiny.yaml", "--draw", "drawn"};
  const Arguments sample{"sample", "shapes"};
  const Arguments report{"report", "run"};
  for (const Arguments& command : {check, check, sample, sample + settings({"seed=1"}), report, report}) cairn(command);
  remove_signatures("drawn");
  cairn(check);

  const std::string drawn = fs::relative(list_images({folder_ / "drawn"}).back(), folder_.path());
  const std::string first = bytes("shapes/images/train_000.jpg");
  folder_.write(drawn, first);
  expect_spared(check, drawn);
  folder_.write("shapes/images/val_059.jpg", bytes("day1/a.jpg"));
  expect_spared(sample, "shapes/images/val_059.jpg");
  EXPECT_TRUE(bytes("shapes/images/train_000.jpg") == first);
  folder_.write("shapes/train.json", bytes("data.json"));
  expect_spared(sample, "shapes/train.json");
  folder_.write("run/report.html", "<title>My report</title>");
  expect_spared(report, "run/report.html");
}

TEST_F(Outputs, UnsignedPicturesAreKnownByDrawingThemAgain) {
  Settings heads;
  for (const auto& head : make_heads()) heads.push_back(tiny_head(*head));
  const TinyModel poses(heads);
  save_model(folder_ / "run/best.safetensors", poses.weights, poses.config);
  write_image(folder_ / "day1/more/a.jpg", banded_image({60, 80}));
  write_image(folder_ / "day1/b.png", banded_image({70, 50}));
  for (const std::string min_score : {"0", "1"}) {
    const std::string out = "out" + min_score;
    cairn(predict({"day1"}, out, min_score));
    remove_signatures(out);
    folder_.write(out + "/data-0.png", bytes("data-1.png"));
    expect_spared(predict({"day1", "data-0.png"}, out), out + "/data-0.png");
    const std::string kept = bytes(out + "/a.jpg");
    folder_.write(out + "/keep.jpg", kept);
    cairn(predict({"day1"}, out));
    EXPECT_TRUE(bytes(out + "/keep.jpg") == kept);
    fs::remove(folder_ / out / "keep.jpg");
  }
  // The first of these calls replaces the list by which the second would have known its pictures.
  fs::remove(folder_ / "out0/data-0.png");
  remove_signatures("out0");
  cairn(predict({"day2"}, "out0"));
  cairn(predict({"day1"}, "out0"));
}

TEST_F(Outputs, GoThroughLinksAndFifos) {
  write_data("set/train.json", {{}});
  write_data("set/val.json", {{}});
  for (const char* name : {"train-0.png", "val-0.png"}) fs::rename(folder_ / name, folder_ / "set" / name);
  const std::vector<std::pair<Arguments, fs::path>> cases{{{"eval", "run", "--out", "found"}, "found"},
                                                          {predict({"data-0.png"}, "a"), "a/detections.json"},
                                                          {predict({"data-0.png"}, "b"), "b/data-0.png"},
                                                          {{"init", "set", "--out", "mine.yaml"}, "mine.yaml"},
                                                          {{"report", "run"}, "run/report.html"}};
  for (const auto& [command, file] : cases) {
    const fs::path target = folder_ / "elsewhere" / file;
    fs::create_directories((folder_ / file).parent_path());
    fs::create_symlink(target, folder_ / file);
    cairn(command);
    EXPECT_TRUE(fs::is_symlink(folder_ / file)) << file;
    EXPECT_TRUE(through_fifo(command, file) == read_file(target)) << file;
  }
  EXPECT_EQ(through_fifo(predict({"data-0.png"}, "fifo"), "fifo"), bytes("elsewhere/a/detections.json"));
}

TEST_F(Outputs, GoThroughADevice) {
  if (mknod((folder_ / "null").c_str(), S_IFCHR | 0600, makedev(1, 3)) != 0 || !std::ofstream(folder_ / "null")) {
    GTEST_SKIP() << "no device can be made here";
  }
  cairn({"eval", "run", "--out", "null"});
  EXPECT_FALSE(json::parse(cairn(predict({"day1", "--json"}, "null")).out).empty());
  EXPECT_TRUE(fs::is_character_file(folder_ / "null"));
}

TEST_F(Outputs, PredictListsBadFilesAndKeepsAllOtherResults) {
  cairn(predict({"day2"}, "out"));
  const std::string jpeg = bytes("day1/a.jpg");
  folder_.write("day1/b.jpg", "");
  folder_.write("day1/c.jpg", jpeg.substr(0, jpeg.size() / 2));
  folder_.write("day1/d.JFIF", jpeg);
  folder_.write("day1/e.png", bytes("data-0.png").replace(50, 8, "damaged!"));
  folder_.write("day1/f.pgm", "P5 40 30 255\n" + jpeg.substr(0, 1200));
  fs::create_symlink("gone", folder_ / "day1/g.jpg");

  const Outcome outcome = cairn(predict({"day1", "--json"}, "out"), 2);
  EXPECT_EQ(outcome.out, bytes("out/detections.json"));
  EXPECT_THAT(files_in("out/detections.json"), testing::ElementsAre("day1/a.jpg", "day1/d.JFIF", "day1/f.pgm"));
  for (const std::string name : {"b.jpg", "c.jpg", "e.png", "g.jpg"}) {
    EXPECT_THAT(outcome.err, HasSubstr("passed over: day1/" + name));
  }
  EXPECT_THAT(outcome.err, HasSubstr("4 of 7 files"));
  EXPECT_EQ(read_image_size(folder_ / "out/d.JFIF"), (Size{480, 320}));
  EXPECT_EQ(read_image_size(folder_ / "out/f.pgm"), (Size{480, 360}));

  cairn(predict({"day1/b.jpg"}, "out"), 2);
  EXPECT_EQ(json::parse(bytes("out/detections.json")), json::array());
}

TEST_F(Outputs, PredictKeepsWhatItHasDoneWhenASignalEndsIt) {
  const auto hang_up = std::signal(SIGHUP, SIG_DFL);  // the tests may run under nohup
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGKILL}) {
    const std::string out = std::to_string(number);
    cairn(predict({"day2"}, out));
    Process process(predict(Arguments(5000, "data-0.png"), out), folder_.path());
    while (process.running() && !fs::exists(folder_ / out / "data-0-3.png")) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    process.signal(number);
    const Outcome outcome = process.wait();
    EXPECT_EQ(outcome.status, 128 + number);
    EXPECT_THAT(files_in(out + "/detections.json"), testing::ElementsAre("data-0.png"));
    const std::size_t images = json::parse(bytes(out + "/detections.json")).size() / 5;
    EXPECT_GE(images, 3);
    if (number == SIGKILL) continue;
    EXPECT_THAT(outcome.err, HasSubstr(fmt::format("Stopped after {} of 5000 images", images)));
    EXPECT_EQ(list_images({folder_ / out}).size(), images + 1);
  }
  std::signal(SIGHUP, hang_up);
}

TEST_F(Outputs, ARunMeansItsBestModelOrElseItsNewestWeights) {
  const auto expect_loaded = [&](const std::string& run, const std::string& file) {
    EXPECT_EQ(Model(folder_ / run).file(), folder_ / file);
    for (const Arguments& command : {Arguments{"predict", "day1", "--out", "out", "--min-score", "0", "--json"},
                                     Arguments{"eval", "--out", "/proc/self/fd/1"} + with_validation()}) {
      const auto with = [&](const std::string& model) {
        Arguments arguments = command;
        arguments.insert(arguments.begin() + 1, model);
        return cairn(arguments);
      };
      const Outcome outcome = with(run);
      EXPECT_THAT(outcome.err, HasSubstr("Using " + file));
      EXPECT_EQ(outcome.out, with(file).out);
    }
  };
  expect_loaded("run", "run/best.safetensors");  // it is unfinished
  const TinyModel last({"data.classes=[a, b]", "seed=1"});
  save_model(folder_ / "run/model.safetensors", last.weights, last.config);
  expect_loaded("run", "run/best.safetensors");

  train("plain", settings({"solver.iterations=1"}));
  expect_loaded("plain", "plain/model.safetensors");
  cairn(
      Arguments{"resume", "plain", "--inject", "nan:roi_heads.mask_head.deconv@3"} + settings({"solver.iterations=6"}),
      3);
  const std::string newest = fs::relative(checkpoints("plain").back(), folder_.path());
  expect_loaded("plain", newest);
  fs::copy(folder_ / "run/best.safetensors", folder_ / "plain");  // as if it had once had a data.val
  EXPECT_EQ(Model(folder_ / "plain").file(), folder_ / newest);
}

}  // namespace
}  // namespace cairn::test
