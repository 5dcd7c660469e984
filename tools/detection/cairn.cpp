#include "tools/detection/cairn.h"

#include <future>
#include <semaphore>
#include <thread>
#include <utility>

#include <opencv2/imgproc.hpp>

#include "data/image/iuv.h"
#include "data/limits.h"
#include "tools/detection/saved_model.h"

namespace cairn {
namespace {

cv::Mat to_mat(const Rle& mask) {
  cv::Mat pixels = cv::Mat::zeros(mask.size.height, mask.size.width, CV_8U);
  for_each_stretch(mask, [&](int x, int y0, int y1) { pixels(cv::Rect(x, y0, 1, y1 - y0)) = 255; });
  return pixels;
}

Instance to_instance(const Detection& found, const std::vector<std::string>& classes) {
  const Rect& box = found.box;
  Instance instance{classes[found.label], static_cast<float>(found.score),
                    cv::Rect2d(box.x0, box.y0, box.width(), box.height())};
  if (found.mask) instance.mask = to_mat(*found.mask);
  for (const auto& [x, y, score] : found.keypoints) instance.keypoints.emplace_back(cv::Point3d(x, y, score));
  if (!found.iuv.empty()) {
    const Image iuv = decode_iuv(found.iuv, box);
    cv::Mat(iuv.size.height, iuv.size.width, CV_8UC3, iuv.pixels.get()).copyTo(instance.iuv);
  }
  return instance;
}

// A device sets up the thread that opens it: its CUDA context, its OpenMP threads and its handling of denormals. So
// each model has a thread of its own, and its callers' threads stay as they are.
class OwnThread {
 public:
  ~OwnThread() { posted_.release(); }

  // Returns or throws what the call does.
  template <class Call>
  auto run(Call call) {
    std::packaged_task<decltype(call())()> task(call);
    auto result = task.get_future();
    call_ = std::move(task);
    posted_.release();
    return result.get();
  }

 private:
  std::move_only_function<void()> call_;  // none ends the thread
  std::binary_semaphore posted_{0};
  std::jthread thread_{[this] {
    for (posted_.acquire(); call_; posted_.acquire()) std::exchange(call_, nullptr)();
  }};
};

}  // namespace

struct Model::State {
  State(const TensorFile& file, const Settings& settings)
      : path(file.path()), config(read_inference_config(file, settings)) {
    thread.run([&] { model.emplace(file, config, 0); });
  }
  ~State() {
    thread.run([&] { model.reset(); });
  }

  fs::path path;
  Config config;
  std::vector<std::string> keypoint_names = config.skeleton().names;
  OwnThread thread;
  std::optional<SavedModel> model;
};

Model::Model(const fs::path& path, const Settings& settings)
    : state_(std::make_unique<State>(TensorFile(choose_model_file(path).path), settings)) {}
Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

std::vector<Instance> Model::detect_file(const fs::path& image, float min_score) {
  const Image read = read_image(image, ChannelOrder::bgr, state_->config.input.range);
  return detect(cv::Mat(read.size.height, read.size.width, CV_8UC3, read.pixels.get()), min_score);
}

std::vector<Instance> Model::detect(const cv::Mat& image, float min_score) {
  if (image.empty()) reject("the image is empty");
  const bool is_deep_grey = image.channels() == 1 && image.depth() != CV_8U;
  if (image.dims != 2 || (image.channels() != 3 && !is_deep_grey)) {
    reject("the image must be BGR, or grey of more than 8 bits, not {}", cv::typeToString(image.type()));
  }
  const Size size = checked_size(image.cols, image.rows);
  // The copy also packs the rows of a view into a larger image.
  cv::Mat copy = to_eight_bits(image.clone(), state_->config.input.range);
  if (is_deep_grey) cv::cvtColor(copy, copy, cv::COLOR_GRAY2BGR);
  const Image pixels = Image::view(size, copy.data);
  if (state_->config.input.order == ChannelOrder::rgb) swap_red_and_blue(pixels);

  std::vector<Instance> instances;
  for (const Detection& found : state_->thread.run([&] { return state_->model->detector().detect(pixels); })) {
    if (found.score >= min_score) instances.push_back(to_instance(found, state_->config.data.classes));
  }
  return instances;
}

const fs::path& Model::file() const { return state_->path; }

const std::vector<std::string>& Model::keypoint_names() const { return state_->keypoint_names; }

}  // namespace cairn
