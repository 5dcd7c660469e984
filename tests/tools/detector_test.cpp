#include <cfenv>
#include <cmath>
#include <future>

#include <omp.h>
#include <opencv2/imgcodecs.hpp>

#include "tests/support/fixtures.h"
#include "tests/support/tiny_model.h"
#include "tools/detection/cairn.h"
#include "tools/detection/model_file.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

TEST(ProgramCache, RebuildsOnlyWhatItHasDropped) {
  TinyModel model;
  std::vector<Index> built;
  Blueprint counting = model.blueprint;
  counting.build = [&](Graph& graph, const Shape& shape) {
    built.push_back(shape[1]);
    model.blueprint.build(graph, shape);
  };
  ProgramCache cache(counting, model.store, 2);
  for (const int width : {32, 64, 32, 96, 32, 64}) EXPECT_EQ(cache.at({64, width}).graph().port("pixels")[2], width);
  EXPECT_THAT(built, ElementsAre(32, 64, 96, 64));
}

class Detectors : public testing::Test {
 protected:
  Detectors() {
    for (const Size size : {Size{200, 100}, Size{50, 70}, Size{64, 64}, Size{90, 60}}) {
      write_image(images_.emplace_back(folder_ / fmt::format("{}.png", size.width)), banded_image(size));
    }
  }

  TempFolder folder_;
  std::vector<fs::path> images_;
  TinyModel model_;
  Detector detector_{model_.config, model_.blueprint, model_.store};
};

TEST_F(Detectors, GiveEachImageWhatItGetsAlone) {
  int next = 0;
  std::size_t total = 0;
  std::vector<std::vector<Detection>> together;
  const auto all = detector_.detect(images_, [&](int image, std::span<const Detection> found) {
    EXPECT_EQ(image, next++);
    together.emplace_back(found.begin(), found.end());
  });
  for (std::size_t image = 0; image < images_.size(); ++image) {
    const auto alone = detector_.detect(std::span(images_).subspan(image, 1));
    ASSERT_FALSE(alone.empty());
    ASSERT_EQ(alone.size(), together.at(image).size());
    const Size size = read_image_size(images_[image]);
    for (std::size_t row = 0; row < alone.size(); ++row, ++total) {
      const Detection& found = together[image][row];
      EXPECT_EQ(found.image, image);
      EXPECT_TRUE(found.box == alone[row].box && found.score == alone[row].score && found.mask == alone[row].mask);
      EXPECT_TRUE(found.box == clip(found.box, size) && found.mask->size == size);
    }
  }
  EXPECT_EQ(all.size(), total);
}

TEST_F(Detectors, FindInAMatWhatTheyFindInItsFile) {
  save_model(folder_ / "model", model_.weights, model_.config);
  const std::vector<Detection> expected = detector_.detect(std::span(images_).first(1));
  const Image image = read_image(images_[0], ChannelOrder::bgr);
  cv::Mat larger = cv::Mat::zeros(120, 230, CV_8UC3);
  const cv::Mat view = larger(cv::Rect(7, 9, 200, 100));
  cv::Mat(view.size(), CV_8UC3, image.pixels.get()).copyTo(view);

  Model model(folder_ / "model", {"device=cpu"});
  const std::vector<Instance> found = model.detect(view, 0);
  ASSERT_EQ(found.size(), 5);
  for (std::size_t row = 0; row < found.size(); ++row) {
    EXPECT_EQ(found[row].category, model_.config.data.classes[expected.at(row).label]);
    EXPECT_EQ(found[row].score, expected[row].score);
    EXPECT_FLOAT_EQ(found[row].box.height, expected[row].box.height());
    EXPECT_EQ(cv::countNonZero(found[row].mask), area(*expected[row].mask));
  }
  EXPECT_TRUE(model.detect(view, 1.1F).empty());
  EXPECT_THAT([&] { model.detect({}); }, is_rejected("empty"));
  EXPECT_THAT([&] { model.detect(cv::Mat::zeros(9, 9, CV_8U)); }, is_rejected("CV_8UC1"));
}

TEST_F(Detectors, InTheLibraryLeaveTheirCallersThreadsAsTheyWere) {
  save_model(folder_ / "model", model_.weights, model_.config);
  const cv::Mat image = cv::imread(images_[0]);
  std::optional<Model> model;
  const auto score_on_new_thread = [&] {
    return std::async(std::launch::async, [&] {
      std::fesetenv(FE_DFL_ENV);
      omp_set_num_threads(1001);
      if (!model) model.emplace(folder_ / "model", Settings{"device=auto"});
      const float score = model->detect(image, 0).at(0).score;
      EXPECT_EQ(omp_get_max_threads(), 1001);
      const volatile float least = std::numeric_limits<float>::min();
      EXPECT_GT(least / 2, 0) << "denormals are flushed";
      return score;
    });
  };
  const float first = score_on_new_thread().get();
  EXPECT_EQ(score_on_new_thread().get(), first);
  EXPECT_THAT([&] { Model(folder_ / "model", {"model.fpn.channels=3"}); }, testing::Throws<std::runtime_error>());
}

TEST_F(Detectors, RunAtAnyWidthAndInBf16) {
  TinyModel odd({"precision=bf16", "model={fpn: {channels: 7}, box: {hidden: 5}, mask: {channels: 3, convs: 0}}"});
  EXPECT_EQ(odd.config.model.storage, DType::bf16);
  EXPECT_EQ(Detector(odd.config, odd.blueprint, odd.store).detect(images_).size(), 5 * images_.size());
}

TEST_F(Detectors, ReportAFaultWithItsNodeAndImage) {
  int runs = 0;
  detector_.run = [&](Program& program) {
    if (++runs == 3) model_.weights.set(model_.parameter("backbone.fpn_output2.bias"), std::vector<float>(32, NAN));
    program.run();
  };
  EXPECT_THAT([&] { detector_.detect(images_); },
              fails_with<InferenceFault>("backbone.fpn_output2 (conv)", "with    kernel_size=3, stride=1", "64.png"));
}

TEST_F(Detectors, HandOverWhatIsFinishedBeforeAFault) {
  int runs = 0;
  detector_.run = [&](Program& program) { ++runs < 3 ? program.run() : throw DeviceError("lost"); };
  std::vector<int> finished;
  const Detector::Listener listener{.found = [&](int image, const auto&) { finished.push_back(image); }};
  EXPECT_THAT([&] { detector_.detect_each(images_, listener); }, fails_with<DeviceError>("lost"));
  EXPECT_THAT(finished, ElementsAre(0, 1));
}

TEST_F(Detectors, ReportMasksThatAreNotFinite) {
  model_.weights.set(model_.parameter("roi_heads.mask_head.predictor.bias"), std::vector<float>(3, NAN));
  EXPECT_THAT([&] { detector_.detect(images_); }, fails_with<InferenceFault>("mask_head"));
}

}  // namespace
}  // namespace cairn::test
