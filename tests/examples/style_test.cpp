// Both style transfers, from their command line, on inputs that are made here.

#include <cmath>
#include <complex>
#include <csignal>
#include <fstream>
#include <numbers>
#include <random>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <sndfile.hh>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/cpu/cpu_device.h"
#include "engine/cpu/strict.h"
#include "engine/cuda/diagnosis.h"
#include "examples/style/command.h"
#include "examples/style/media.h"
#include "examples/style/spectrogram.h"
#include "tests/support/files.h"

namespace cairn::style {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr double kTurn = 2 * std::numbers::pi;

double correlation(const cv::Mat& a, const cv::Mat& b) {
  const cv::Mat x = a - cv::mean(a);
  const cv::Mat y = b - cv::mean(b);
  return x.dot(y) / (cv::norm(x) * cv::norm(y));
}

class StyleTest : public testing::Test {
 protected:
  static constexpr double kLowPitch = 140;
  static constexpr double kHighPitch = 330;

  StyleTest() {
    cv::setNumThreads(0);  // this process forks
    cv::Mat3b disc(32, 48, cv::Vec3b::all(60));
    cv::circle(disc, {16, 16}, 11, cv::Scalar::all(200), cv::FILLED);
    cv::imwrite(folder_ / "content.png", disc);
    cv::Mat3b stripes(48, 48, cv::Vec3b{40, 90, 180});
    for (int x = 0; x < stripes.cols; x += 4) stripes.colRange(x, x + 2) = cv::Scalar(140, 210, 255);
    stripes.rowRange(0, 32) *= 0.5;
    cv::imwrite(folder_ / "style.png", stripes);
    write_random_vgg();

    write_wav("content.wav", 16000, 1, [&](double t) { return t < 0.2 || t > 0.55 ? hum(kLowPitch, t) : 0; });
    write_wav("style.wav", 22050, 2, [&](double t) { return t > 0.15 && t < 0.6 ? hum(kHighPitch, t) : 0; });
  }

  // Six harmonics, and some breath.
  double hum(double pitch, double time) {
    double sum = std::uniform_real_distribution(-0.1, 0.1)(random_);
    for (int harmonic = 1; harmonic <= 6; ++harmonic) sum += std::sin(kTurn * pitch * harmonic * time) / 10;
    return sum;
  }

  fs::path write_wav(const char* name, int rate, int channels, const std::function<double(double)>& sound,
                     double seconds = 0.8) const {
    std::vector<double> samples(static_cast<std::size_t>(seconds * rate) * channels);
    for (std::size_t at = 0; at < samples.size(); ++at) {
      const std::size_t frame = at / channels;
      samples[at] = sound(static_cast<double>(frame) / rate);
    }
    SndfileHandle(folder_ / name, SFM_WRITE, SF_FORMAT_WAV | SF_FORMAT_PCM_16, channels, rate)
        .write(samples.data(), std::ssize(samples));
    return folder_ / name;
  }

  cv::Mat1f read_wav(const fs::path& name) const {
    SndfileHandle file(folder_ / name);
    EXPECT_EQ(file.format(), SF_FORMAT_WAV | SF_FORMAT_PCM_16);
    EXPECT_EQ(file.samplerate(), 16000);
    EXPECT_EQ(file.channels(), 1);
    cv::Mat1f sound(1, static_cast<int>(file.frames()));
    file.read(sound[0], sound.cols);
    return sound;
  }

  // The layers that two blocks need, as torchvision names and shapes them, and one that they do not.
  void write_random_vgg() {
    std::vector<std::vector<float>> values;
    std::vector<TensorView> tensors;
    const auto add = [&](const std::string& name, const Shape& shape, float deviation) {
      std::vector<float>& own = values.emplace_back(element_count(shape));
      std::ranges::generate(own, [&] { return std::normal_distribution<float>(0, deviation)(random_); });
      tensors.push_back({name, shape, own});
    };
    for (const auto& [index, in, out] : {std::array{0, 3, 64}, {2, 64, 64}, {5, 64, 128}}) {
      add(fmt::format("features.{}.weight", index), {out, in, 3, 3}, std::sqrt(2 / (9.F * in)));
      add(fmt::format("features.{}.bias", index), {out}, 0.01F);
    }
    add("head.fc.bias", {1000}, 1);
    write_tensors(folder_ / "vgg.safetensors", tensors);
  }

  static Words command(const std::string& medium, const std::string& run, int iterations, const Words& more = {}) {
    Words words = medium == "picture" ? Words{"style",
                                              medium,
                                              "content.png",
                                              "style.png",
                                              "--set=picture.side=48",
                                              "--set=picture.blocks=2",
                                              "--set=picture.weights=vgg.safetensors"}
                                      : Words{"style", medium, "content.wav", "style.wav", "--set=voice.filters=128"};
    words.append_range(Words{"--out", run, "--threads=1", "--set=device=cpu", "--set",
                             fmt::format("solver.iterations={}", iterations)});
    words.append_range(more);
    return words;
  }

  // Returns what it printed. It has a process of its own, as the supervisor takes over signals.
  std::string run(const Words& words, int status = 0, decltype(&open_device) open = open_device) const {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      fs::current_path(folder_.path());
      dup2(creat("said", 0600), STDERR_FILENO);
      _exit(run_command(words, open));
    }
    int ending = 0;
    waitpid(child, &ending, 0);
    std::string said = read_file(folder_ / "said");
    EXPECT_EQ(WIFEXITED(ending) ? WEXITSTATUS(ending) : -1, status) << said;
    return said;
  }

  std::vector<json> lines(const fs::path& log) const {
    std::vector<json> values;
    std::ifstream file(folder_ / log);
    for (std::string line; std::getline(file, line);) values.push_back(json::parse(line));
    return values;
  }

  void expect_loss_to_fall(double share) const {
    const std::vector<json> log = lines("run/metrics.jsonl");
    ASSERT_FALSE(log.empty());
    EXPECT_LT(log.back().at("loss").get<double>(), share * log.front().at("loss").get<double>());
  }

  std::mt19937 random_{1};
  test::TempFolder folder_;
};

TEST_F(StyleTest, AGreyDiscTakesOnOrangeStripesAndStaysADisc) {
  run(command("picture", "run", 100, {"--set=loss.style=100", "--set=loss.variation=0.01", "--set=solver.lr=0.2"}));
  expect_loss_to_fall(0.1);

  const auto read = [&](const char* name) { return cv::Mat3f(cv::imread(folder_ / name)); };
  const cv::Mat3f result = read("run/result.png");
  const cv::Mat3f content = read("content.png");
  const cv::Mat3f style = read("style.png");
  ASSERT_EQ(result.size(), content.size());
  EXPECT_THAT(read_file(folder_ / "run/result.png"), testing::StartsWith("\x89PNG"));

  const auto redness = [](const cv::Mat3f& image) { return cv::mean(image)[2] - cv::mean(image)[0]; };
  const auto stripiness = [](const cv::Mat3f& image) {
    const auto steps = [](const cv::Mat& of) {
      return cv::norm(of.colRange(1, of.cols), of.colRange(0, of.cols - 1), cv::NORM_L1) /
             static_cast<double>(of.total());
    };
    return steps(image) - steps(image.t());
  };
  EXPECT_EQ(redness(content), 0);
  EXPECT_NEAR(stripiness(content), 0, 1e-6);
  EXPECT_GT(redness(result), redness(style) / 2);
  EXPECT_GT(stripiness(result), stripiness(style) / 5);

  const auto outline = [](const cv::Mat3f& image) {
    cv::Mat grey;
    cv::cvtColor(image, grey, cv::COLOR_BGR2GRAY);
    cv::resize(grey, grey, {12, 8}, 0, 0, cv::INTER_AREA);
    return grey;
  };
  EXPECT_GT(correlation(outline(result), outline(content)), 0.8);
}

TEST_F(StyleTest, ALowHumTakesOnAHighPitchAndKeepsItsRhythm) {
  run(command("voice", "run", 100, {"--set=voice.filters=512", "--set=solver.lr=0.1", "--set=loss.style=100"}));
  expect_loss_to_fall(0.1);

  const cv::Mat1f content = read_wav("content.wav");
  const cv::Mat1f result = read_wav("run/result.wav");
  ASSERT_EQ(result.cols, content.cols);

  // In pieces of 50 ms, each by the definition of a Fourier coefficient.
  const auto power_at = [](const cv::Mat1f& sound, double pitch) {
    double power = 0;
    for (int first = 0; first < sound.cols; first += 800) {
      for (int harmonic = 1; harmonic <= 6; ++harmonic) {
        std::complex<double> sum;
        for (int at = 0; at < 800; ++at)
          sum += std::polar(1.0, kTurn * pitch * harmonic * at / 16000) * double{sound(first + at)};
        power += std::norm(sum);
      }
    }
    return power;
  };
  EXPECT_LT(power_at(content, kHighPitch), power_at(content, kLowPitch) / 4);
  EXPECT_GT(power_at(result, kHighPitch), power_at(result, kLowPitch) * 4);

  const auto rhythm = [](const cv::Mat1f& sound) {
    cv::Mat levels;
    cv::resize(cv::abs(sound), levels, {16, 1}, 0, 0, cv::INTER_AREA);
    return levels;
  };
  EXPECT_GT(correlation(rhythm(result), rhythm(content)), 0.8);
}

// A sine of amplitude A gives A / 2 times the sum of the window, which is 256.
TEST_F(StyleTest, AToneHasOneSpectrogramAtAnyRateAndLoudness) {
  for (const int rate : {8000, 16000, 22050, 44100}) {
    const Signal tone = read_spectrogram(
        write_wav("tone.wav", rate, 2, [&](double t) { return std::sin(kTurn * 1000 * t) * rate / 50000; }));
    ASSERT_EQ(tone.shape[1], 256);
    EXPECT_NEAR(tone.shape[0], 97, 1);
    const std::span frame = std::span(tone.values).subspan(50 * 256, 256);
    EXPECT_NEAR(frame[32], std::log1p(0.25 * std::numbers::sqrt2 * 128), 0.01) << rate;
    EXPECT_LT(std::ranges::max(frame.subspan(36)), 0.05) << rate;  // 60 dB down
  }
}

TEST_F(StyleTest, AWrittenSoundHasTheSpectrogramThatItWasMadeFrom) {
  Signal wanted = read_spectrogram(folder_ / "content.wav");
  write_sound(folder_ / "again.wav", wanted);
  const Signal again = read_spectrogram(folder_ / "again.wav");
  ASSERT_EQ(again.shape, wanted.shape);
  EXPECT_LT(cv::norm(again.values, wanted.values, cv::NORM_RELATIVE | cv::NORM_L2), 0.2);
}

TEST_F(StyleTest, BadInputIsNamed) {
  const auto refusal = [&](const char* medium, const Words& more = {}) {
    return run(command(medium, "run", 1, more), 2);
  };
  EXPECT_THAT(refusal("voice", {"--set=picture.side=64"}), HasSubstr("picture.side=64: a voice has no such key"));
  EXPECT_THAT(refusal("picture", {"--set=picture.blocks=6"}), HasSubstr("picture.blocks"));
  EXPECT_THAT(refusal("picture", {"--set=picture.blocks=3"}), HasSubstr("features.10.weight"));
  EXPECT_THAT(refusal("picture", {"--set=picture.blocks=5", "--set=picture.side=16"}),
              HasSubstr("content.png: at picture.side 16 it is 16x11"));
  write_wav("style.wav", 16000, 1, [](double) { return 0; });
  EXPECT_THAT(refusal("voice"), HasSubstr("style.wav: it is silent"));
  write_wav("style.wav", 16000, 1, [&](double t) { return hum(kLowPitch, t); }, 0.1);
  EXPECT_THAT(refusal("voice"), HasSubstr("style.wav: it lasts 0.10 s"));
  folder_.write("style.wav", "no sound");
  EXPECT_THAT(refusal("voice"), HasSubstr("style.wav: "));

  folder_.write("run/result.png", "mine");
  EXPECT_THAT(refusal("picture"), HasSubstr("choose another --out"));
  EXPECT_EQ(read_file(folder_ / "run/result.png"), "mine");
}

// What the trainer gives a task that has no code for it. The strict CPU stands in for a GPU.
// NOLINTNEXTLINE(misc-multiple-inheritance)
class EitherStyle : public StyleTest, public testing::WithParamInterface<std::string> {
 protected:
  static constexpr int kIterations = 6;

  static std::unique_ptr<Device> open_strict(const DeviceOptions& options) {
    return open_strict_cpu(1, options.threads);
  }

  static Words brief(const std::string& run, const Words& more = {}) {
    return command(GetParam(), run, kIterations, more);
  }
  static Medium medium() { return GetParam() == "picture" ? picture() : voice(); }

  void expect_same_result(const fs::path& run, const fs::path& reference) const {
    for (const char* file : {"model.safetensors", medium().result_file}) {
      EXPECT_TRUE(read_file(folder_ / run / file) == read_file(folder_ / reference / file)) << file;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, EitherStyle, testing::Values("picture", "voice"),
                         [](const auto& info) { return info.param; });

// It asks its worker to stop, as a scheduler would, in the midst of a run.
class StoppedCpu final : public CpuDevice {
 public:
  using CpuDevice::CpuDevice;

  std::future<std::vector<std::byte>> download_later(const void* from, std::size_t bytes) override {
    if (++downloads_ == 3) std::raise(SIGTERM);
    return CpuDevice::download_later(from, bytes);
  }

 private:
  int downloads_ = 0;
};

TEST_P(EitherStyle, ARunThatIsStoppedAndResumedGivesTheSameBytes) {
  run(brief("clean"));
  const auto open = [](const DeviceOptions&) -> std::unique_ptr<Device> { return std::make_unique<StoppedCpu>(1); };
  EXPECT_THAT(run(brief("run"), 128 + SIGTERM, open), HasSubstr("To go on:\n  style " + GetParam()));
  EXPECT_THAT(lines("run/metrics.jsonl").size(), AllOf(testing::Gt(0), testing::Lt(kIterations)));
  EXPECT_FALSE(fs::exists(folder_ / "run" / medium().result_file));
  EXPECT_THAT(run(brief("run")), HasSubstr("Continuing"));
  expect_same_result("run", "clean");
}

TEST_P(EitherStyle, AResumeTakesTheTrainersAdviceButNoOtherNetworkOrStyle) {
  run(brief("run"));
  const Words advice{"--set", "solver.iterations=7", "--set", "solver.lr=0.01", "--set", "watchdog.seconds=3600"};
  EXPECT_THAT(run(brief("run", advice)), HasSubstr(fmt::format("solver.lr: {} -> 0.01", medium().defaults.lr)));
  EXPECT_EQ(lines("run/metrics.jsonl").size(), 7);

  Words other = brief("run", advice);
  other.emplace_back(GetParam() == "picture" ? "--set=picture.side=40" : "--set=voice.filters=64");
  EXPECT_THAT(run(other, 2), HasSubstr("cannot change these settings"));
  other.pop_back();
  other[3] = other[2];
  EXPECT_THAT(run(other, 2), HasSubstr("the training data has changed"));
}

TEST_P(EitherStyle, EachPhaseAndNodeIsTimed) {
  EXPECT_THAT(run(brief("run", {"--profile"})), HasSubstr("gram"));
  const std::vector<json> log = lines("run/metrics.jsonl");
  ASSERT_EQ(log.size(), kIterations);
  for (const json& line : log) {
    for (const char* phase : {"forward", "backward", "update"}) EXPECT_GT(line.at("seconds").at(phase), 0) << line;
  }
}

// A launch fails at random times, and other programs blame the line that reads the loss.
TEST_P(EitherStyle, LaunchFailuresAtRandomTimesNameTheirNodesAndChangeNoBit) {
  const Words words = brief("run");
  Settings settings = medium().defaults;
  settings.content = folder_ / words[2];
  settings.style = folder_ / words[3];
  settings.blocks = 2;
  Graph graph;
  medium().make_task(settings)->plan_step(1).build(graph, {});
  std::vector<std::pair<std::string, int>> planted;
  Words injections;
  for (int iteration = 1; iteration < kIterations; iteration += 2) {
    const auto& [node, at] =
        planted.emplace_back(graph.nodes[random_() % graph.nodes.size()].name, iteration + random_() % 2);
    injections.push_back(fmt::format("--inject=crash:{}@{},once", node, at));
  }

  run(brief("clean"), 0, open_strict);
  EXPECT_THAT(run(brief("run", injections), 0, open_strict), HasSubstr("transient"));
  expect_same_result("run", "clean");
  std::vector<std::pair<std::string, int>> reported;
  for (const json& fault : lines("run/faults.jsonl")) reported.emplace_back(fault.at("node"), fault.at("iteration"));
  EXPECT_EQ(reported, planted);
}

// An RTX 2080 under CUDA 9, which knew no GPU after sm_70.
TEST_P(EitherStyle, AToolkitOlderThanTheGpuIsRefusedBeforeTheFirstStep) {
  const auto open = [](const DeviceOptions& options) {
    require_usable(
        {9000, 10000, 9000, 0, "", CardFacts{"GeForce RTX 2080", "0000:01:00.0", 75}, 0, 0, "50-real 60-real", 70});
    return open_strict(options);
  };
  EXPECT_THAT(run(brief("run"), 2, open),
              AllOf(HasSubstr("none runs on sm_75"), HasSubstr("a toolkit that knows sm_75")));
  EXPECT_FALSE(fs::exists(folder_ / "run"));
}

// The host learns of it only when it next waits, which other programs report as a failed sync.
TEST_P(EitherStyle, AnIllegalAddressIsBlamedOnItsNodeAndNotOnTheLaterWait) {
  const std::string said = run(brief("run", {"--inject=crash:style1.gram@3"}), 3, open_strict);
  EXPECT_THAT(
      said, AllOf(HasSubstr("style1.gram (gram), built at examples/style/transfer.cpp:"), HasSubstr("illegal access")));
  const std::vector<json> faults = lines("run/faults.jsonl");
  ASSERT_EQ(faults.size(), 1);
  EXPECT_EQ(faults[0].at("node"), "style1.gram");
  EXPECT_EQ(faults[0].at("iteration"), 3);
  EXPECT_EQ(faults[0].at("recurred"), true);
  EXPECT_FALSE(fs::exists(folder_ / "run" / medium().result_file));
}

}  // namespace
}  // namespace cairn::style
