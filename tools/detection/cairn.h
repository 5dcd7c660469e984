#pragma once

// Cairn in a program of your own. It is installed as <cairn/cairn.h>: find_package(Cairn), then link Cairn::cairn.

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <opencv2/core.hpp>

namespace cairn {

// What follows the box is empty unless the model has that head.
struct Instance {
  std::string category;
  float score = 0;
  cv::Rect2f box;
  cv::Mat mask;                        // as large as the image, and 255 on the object
  std::vector<cv::Point3f> keypoints;  // x, y and a score for each of Model::keypoint_names()
  cv::Mat iuv;  // over the box's whole pixels: the part (0 off the body), then u and v from 0 to 255
};

// A trained model on a device of its own. Any one thread at a time may use it, and keeps its CUDA device,
// OpenMP settings and floating-point mode. Failures are std::runtime_errors.
class Model {
 public:
  // A model file, or a run, which means its best model if it has one.
  // Each setting is KEY=VALUE, as in "device=cpu" or "model.detections.limit=300".
  explicit Model(const std::filesystem::path& path, const std::vector<std::string>& settings = {});
  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  // Reads the file as training did. The surest come first; model.detections.min_score bounds `min_score` below.
  std::vector<Instance> detect_file(const std::filesystem::path& image, float min_score = 0.5F);
  // Takes 8-bit BGR; or BGR or grey of another depth, which the model's input.range scales. Plain cv::imread keeps only
  // the high byte of 16 bits: give it IMREAD_COLOR | IMREAD_ANYDEPTH.
  std::vector<Instance> detect(const cv::Mat& image, float min_score = 0.5F);

  // The one that was loaded.
  const std::filesystem::path& file() const;
  const std::vector<std::string>& keypoint_names() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cairn
