#include <cmath>
#include <thread>

#include <netinet/in.h>
#include <opencv2/imgcodecs.hpp>
#include <sys/socket.h>
#include <unistd.h>

#include "data/densepose.h"
#include "tests/support/files.h"
#include "tests/support/tiny_model.h"
#include "tools/library/cairn.h"
#include "tools/model/hub.h"
#include "tools/model/model_file.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Tensors = std::map<std::string, std::pair<Shape, std::vector<float>>>;

Tensors read_all(const fs::path& path) {
  const TensorFile file(path);
  Tensors tensors;
  for (const auto& [name, entry] : file.entries()) tensors[name] = {entry.shape, file.floats(name)};
  return tensors;
}

void write_all(const fs::path& path, const Tensors& tensors) {
  std::vector<TensorView> views;
  for (const auto& [name, tensor] : tensors) views.push_back({name, tensor.first, tensor.second});
  write_tensors(path, views);
}

class ModelFiles : public testing::Test {
 protected:
  ModelFiles() { save_model(path_, model_.weights, model_.config); }

  TempFolder folder_;
  fs::path path_ = folder_ / "model.safetensors";
  std::string start_ = "model.weights=" + path_.string();
  TinyModel model_;
};

TEST_F(ModelFiles, HaveDetectron2sShapesAndDescribeThemselves) {
  const TensorFile file(path_);
  EXPECT_THAT(file.entries().at("backbone.bottom_up.stem.conv1.weight").shape, ElementsAre(64, 3, 7, 7));
  EXPECT_THAT(file.entries().at("roi_heads.box_head.fc1.weight").shape, ElementsAre(32, 32 * 7 * 7));
  EXPECT_THAT(file.entries().at("roi_heads.box_predictor.cls_score.weight").shape, ElementsAre(4, 32));
  EXPECT_THAT(file.entries().at("roi_heads.mask_head.predictor.weight").shape, ElementsAre(3, 16, 1, 1));
  const Config config = read_model_config(file);
  EXPECT_THAT(config.data.classes, ElementsAre("circle", "square", "triangle"));
  EXPECT_EQ(config.input.test_short_side, 64);
  EXPECT_EQ(config.model.mask->convs, 1);
}

TEST_F(ModelFiles, DependOnNothingButWeightsAndModel) {
  const TinyModel other({start_, "seed=5", "solver.iterations=7", "data.train={annotations: a, images: b}"});
  save_model(folder_ / "other", other.weights, other.config);
  EXPECT_TRUE(read_file(folder_ / "other") == read_file(path_));
}

TEST_F(ModelFiles, LoadWholeOrNotAtAll) {
  Tensors tensors = read_all(path_);
  auto renamed = tensors.extract("backbone.fpn_output2.bias");
  renamed.key() = "backbone.fpn_out2.bias";
  tensors.insert(std::move(renamed));
  tensors["backbone.fpn_output3.bias"].first = {2, 16};
  tensors["backbone.fpn_output4.bias"].second[3] = INFINITY;
  write_all(path_, tensors);

  TinyModel other({"seed=1"});
  const auto before = other.get("backbone.bottom_up.stem.conv1.weight");
  EXPECT_THAT([&] { load_weights(other.weights, TensorFile(path_)); },
              is_rejected("fpn_output2.bias is missing", "fpn_out2.bias is not part", "fpn_output3.bias is [2, 16]",
                          "fpn_output4.bias holds a value that is not finite"));
  EXPECT_EQ(other.get("backbone.bottom_up.stem.conv1.weight"), before);
}

TEST_F(ModelFiles, AreNotSavedWithANan) {
  model_.weights.set(model_.parameter("backbone.fpn_output2.bias"), std::vector<float>(32, NAN));
  EXPECT_THAT([&] { save_model(folder_ / "bad", model_.weights, model_.config); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("backbone.fpn_output2.bias")));
  EXPECT_FALSE(fs::exists(folder_ / "bad"));
}

TEST_F(ModelFiles, KeepTheRowsOfClassesWithTheSameName) {
  for (const std::string stages : {"model.box.stage_ious=[0.5]", "model.box.stage_ious=[0.5, 0.6]"}) {
    const TinyModel old({stages});
    save_model(path_, old.weights, old.config);
    const std::string classes = "data.classes=[triangle, nut, circle, bolt]";
    const TinyModel fresh({stages, classes, "seed=1"});
    const TinyModel tuned({stages, classes, "seed=1", start_});
    const auto expect_rows = [&](const std::string& name, const std::vector<int>& sources) {
      const std::vector<float> before = old.get(name);
      std::vector<float> expected = fresh.get(name);
      const std::size_t width = expected.size() / sources.size();
      for (std::size_t row = 0; row < sources.size(); ++row) {
        if (sources[row] >= 0) std::copy_n(&before[sources[row] * width], width, &expected[row * width]);
      }
      EXPECT_EQ(tuned.get(name), expected) << name;
    };
    const bool cascade = old.config.model.box.stage_ious.size() > 1;
    const std::string predictor = cascade ? "roi_heads.box_predictor.1." : "roi_heads.box_predictor.";
    expect_rows(predictor + "cls_score.weight", {2, -1, 0, -1, 3});
    expect_rows(predictor + "bbox_pred.weight", cascade ? std::vector{0} : std::vector{2, -1, 0, -1});
    expect_rows("roi_heads.mask_head.predictor.weight", {2, -1, 0, -1});
  }
}

TEST_F(ModelFiles, KeepTheRowsOfKeypointsWithTheSameName) {
  const TinyModel old({"model.keypoints={convs: 1, channels: 8, names: [nose, tail]}"});
  save_model(path_, old.weights, old.config);
  const std::string head = "model.keypoints={convs: 1, channels: 8, names: [tail, paw, nose]}";
  const TinyModel tuned({head, "seed=1", start_});
  const std::string name = "roi_heads.keypoint_head.score_lowres.weight";  // [8, keypoints, 4, 4]
  const std::vector<float> before = old.get(name);
  std::vector<float> expected = TinyModel({head, "seed=1"}).get(name);
  for (std::size_t input = 0; input < 8; ++input) {
    std::copy_n(&before[(input * 2 + 1) * 16], 16, &expected[input * 3 * 16]);
    std::copy_n(&before[input * 2 * 16], 16, &expected[(input * 3 + 2) * 16]);
  }
  EXPECT_EQ(tuned.get(name), expected);
}

TEST_F(ModelFiles, StartARunThatAddsOrDropsAnyHead) {
  const std::string shared = "roi_heads.box_head.fc2.weight";
  for (const auto& [head, parameter] : std::map<std::string, std::string>{
           {"mask: {channels: 8}", "roi_heads.mask_head.deconv.weight"},
           {"keypoints: {convs: 1, channels: 8, names: [a]}", "roi_heads.keypoint_head.conv_fcn1.weight"},
           {"densepose: {convs: 1, channels: 8}", "roi_heads.decoder.p3.0.weight"}}) {
    const std::string none = "model.mask=null";
    const std::string with = "model={" + head + "}";
    const TinyModel plain({none});
    save_model(path_, plain.weights, plain.config);
    const TinyModel added({none, with, "seed=1", start_});
    EXPECT_EQ(added.get(shared), plain.get(shared));
    EXPECT_EQ(added.get(parameter), TinyModel({none, with, "seed=1"}).get(parameter));
    save_model(path_, added.weights, added.config);
    EXPECT_EQ(TinyModel({none, "seed=2", start_}).get(shared), plain.get(shared));
  }
}

TEST_F(ModelFiles, StartARunOnOtherClassesButNotWithOtherPixels) {
  const TinyModel tuned({start_, "seed=1", "data.classes=[nut]"});
  EXPECT_EQ(tuned.get("roi_heads.box_head.fc2.weight"), model_.get("roi_heads.box_head.fc2.weight"));
  EXPECT_THAT([&] { TinyModel({start_, "input.order=bgr"}); }, is_rejected("input.order"));

  write_all(path_, read_all(path_));
  EXPECT_THAT([&] { TinyModel({start_, "data.classes=[nut]"}); }, is_rejected("cls_score.weight is [4, 32]"));
  EXPECT_THAT([&] { read_model_config(TensorFile(path_)); }, is_rejected("bare tensors"));
}

TEST(Backbones, APublishedResNetLoadsUnderDetectron2sNames) {
  CAIRN_REQUIRE_DATA();  // it is downloaded
  const std::string source = "hf://timm/resnet18.a1_in1k";
  const std::string setting = "model.backbone.weights=" + source;
  const TinyModel model({setting, "model.backbone.norm=frozen_bn"});
  const TensorFile file(fetch_weights(source));
  for (const auto& [ours, theirs] :
       std::map<std::string, std::string>{{"stem.conv1.weight", "conv1.weight"},
                                          {"stem.conv1.norm.running_var", "bn1.running_var"},
                                          {"res2.1.conv2.norm.bias", "layer1.1.bn2.bias"},
                                          {"res3.0.shortcut.weight", "layer2.0.downsample.0.weight"},
                                          {"res4.0.shortcut.norm.running_mean", "layer3.0.downsample.1.running_mean"},
                                          {"res5.1.conv1.weight", "layer4.1.conv1.weight"}}) {
    EXPECT_TRUE(model.get("backbone.bottom_up." + ours) == file.floats(theirs)) << ours;
  }
  EXPECT_THAT([&] { TinyModel({setting}); }, is_rejected("batch norm", "model.backbone.norm"));
  EXPECT_THAT([&] { TinyModel({setting, "model.backbone={norm: frozen_bn, depth: 34}"}); }, is_rejected("is missing"));
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// Fetches hf://owner/name from a local server that gives these answers in turn. Returns the requests.
std::string fetch_from_mock(const std::vector<std::string>& answers) {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* name = reinterpret_cast<sockaddr*>(&address);
  EXPECT_TRUE(bind(listener, name, size) == 0 && listen(listener, 1) == 0 && getsockname(listener, name, &size) == 0);
  const ScopedVariable endpoint("HF_ENDPOINT", fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port)));
  const ScopedVariable direct("no_proxy", "127.0.0.1");

  std::string requests;
  std::jthread server([&](const std::stop_token& stop) {
    const std::stop_callback wake(stop, [&] { shutdown(listener, SHUT_RDWR); });
    for (const std::string& answer : answers) {
      const int client = accept(listener, nullptr, nullptr);
      std::array<char, 4096> request{};
      if (recv(client, request.data(), request.size() - 1, 0) > 0) requests += request.data();
      send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
      close(client);
    }
    close(listener);
  });
  fetch_weights("hf://owner/name");
  server = {};
  return requests;
}

TEST(Hub, CachesOnlyAWholeTensorFile) {
  const TempFolder folder;
  const ScopedVariable cache("XDG_CACHE_HOME", folder.path());
  const fs::path cached = folder / "cairn/hub/owner/name/model.safetensors";
  write_all(folder / "served", {{"a", {{2}, {1, 2}}}});
  const std::string body = read_file(folder / "served");
  const std::string whole = fmt::format("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);

  for (const std::string& answer : {std::string("HTTP/1.0 404 Not Found\r\n\r\n"), whole.substr(0, whole.size() - 1),
                                    std::string("HTTP/1.0 200 OK\r\n\r\n<html>Please log in</html>")}) {
    EXPECT_THAT([&] { fetch_from_mock({answer}); }, is_rejected("cannot download", "owner/name"));
    EXPECT_TRUE(fs::is_empty(cached.parent_path()));
  }
  EXPECT_THAT(fetch_from_mock({"HTTP/1.0 302 Found\r\nLocation: /blob\r\n\r\n", whole}),
              testing::AllOf(HasSubstr("GET /owner/name/resolve/main/model.safetensors "), HasSubstr("GET /blob ")));
  EXPECT_EQ(read_file(cached), body);
  EXPECT_EQ(fetch_from_mock({whole}), "");

  const ScopedVariable nowhere("HF_ENDPOINT", "file://" + folder.path().string());
  for (const char* source : {"hf://name", "hf://../name", "hf://a/b/c", "hf://a/", "hf://a/b?c"}) {
    EXPECT_THAT([&] { fetch_weights(source); }, is_rejected("hf://OWNER/NAME"));
  }
}

TEST(ProgramCache, RebuildsOnlyWhatItHasDropped) {
  TinyModel model;
  std::vector<int> built;
  Blueprint<InferencePorts> counting = model.blueprint;
  counting.build = [&](Graph& graph, Size shape) {
    built.push_back(shape.width);
    return model.blueprint.build(graph, shape);
  };
  ProgramCache cache(counting, model.store, 2);
  for (const int width : {32, 64, 32, 96, 32, 64}) EXPECT_EQ(cache.at({width, 64}).ports.images.pixels[2], width);
  EXPECT_THAT(built, ElementsAre(32, 64, 96, 64));
}

class Detectors : public testing::Test {
 protected:
  Detectors() {
    for (const Size size : {Size{200, 100}, Size{50, 70}, Size{64, 64}, Size{90, 60}}) {
      const auto pixels = std::make_shared<std::vector<std::uint8_t>>(size.width * size.height * 3);
      for (std::size_t at = 0; at < pixels->size(); ++at) (*pixels)[at] = at * at / 977;
      write_image(images_.emplace_back(folder_ / fmt::format("{}.png", size.width)), {size, {pixels, pixels->data()}});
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

TEST_F(Detectors, GiveAMatItsKeypointsAndIuv) {
  TinyModel poses(
      {"model={keypoints: {convs: 1, channels: 8, names: [nose, tail]}, densepose: {convs: 1, channels: 8}}"});
  save_model(folder_ / "model", poses.weights, poses.config);
  const auto expected = Detector(poses.config, poses.blueprint, poses.store).detect(std::span(images_).first(1));

  Model model(folder_ / "model", {"device=cpu"});
  EXPECT_THAT(model.keypoint_names(), ElementsAre("nose", "tail"));
  const std::vector<Instance> found = model.detect(cv::imread(images_[0]), 0);
  ASSERT_EQ(found.size(), 5);
  for (std::size_t row = 0; row < found.size(); ++row) {
    const auto [x, y, score] = expected.at(row).keypoints.at(1);
    EXPECT_EQ(found[row].keypoints.at(1), cv::Point3f(cv::Point3d(x, y, score)));
    const cv::Mat& iuv = found[row].iuv;
    const Image decoded = decode_iuv(expected[row].iuv, expected[row].box);
    EXPECT_EQ((Size{iuv.cols, iuv.rows}), decoded.size);
    EXPECT_TRUE(std::equal(iuv.datastart, iuv.dataend, decoded.pixels.get()));
  }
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
  EXPECT_THAT([&] { detector_.detect(images_); }, testing::ThrowsMessage<InferenceFault>(testing::AllOf(
                                                      HasSubstr("backbone.fpn_output2 (conv)"), HasSubstr("64.png"))));
}

TEST_F(Detectors, ReportMasksThatAreNotFinite) {
  model_.weights.set(model_.parameter("roi_heads.mask_head.predictor.bias"), std::vector<float>(3, NAN));
  EXPECT_THAT([&] { detector_.detect(images_); }, testing::ThrowsMessage<InferenceFault>(HasSubstr("mask_head")));
}

}  // namespace
}  // namespace cairn::test
