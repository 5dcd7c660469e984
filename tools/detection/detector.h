#pragma once

#include <functional>
#include <span>
#include <stdexcept>
#include <vector>

#include "data/detection.h"
#include "data/score/score.h"
#include "engine/io/error.h"
#include "engine/runtime/inspect.h"
#include "tools/detection/programs.h"

namespace cairn {

// Inference went wrong. The image has been run again, node by node, to name the first node that did.
class InferenceFault : public std::runtime_error {
 public:
  InferenceFault(const Culprit& culprit, const FaultRecord& fault, const fs::path& image);

  FaultRecord record;  // of the node that noticed
};

// Finds objects, one image at a time, with the weights that the store holds. It overwrites the store's arena.
class Detector {
 public:
  // Called in order, on the caller's thread, with an index into the images. It may throw to stop the work.
  using OnImage = std::function<void(int image, std::span<const Detection> detections)>;

  // Each is called in the images' order, on the caller's thread, and may throw to stop the work.
  struct Listener {
    std::function<void(int image, std::vector<Detection> detections)> found;
    std::function<void(const InputError&)> unreadable;  // if empty, the error is thrown
    std::function<bool()> must_stop;                    // asked before each image, unless empty
  };

  // The blueprint is plan_inference(config). `threads` decode images ahead, and as many decode the heads' outputs.
  Detector(const Config& config, Blueprint blueprint, Store& store, int threads = 2);

  std::vector<Detection> detect(std::span<const fs::path> images, const OnImage& on_image = {});
  // Holds only a few images' detections at a time. Those that are finished are handed over before a stop or a fault.
  // `pages` has one for each image, or none for their first pages.
  void detect_each(std::span<const fs::path> images, const Listener& listener, std::span<const Page> pages = {});
  // The image's channels are in input.order.
  std::vector<Detection> detect(const Image& image);

  // How a program is run once its inputs are written.
  std::function<void(Program&)> run = [](Program& program) { program.run(); };

 private:
  Program& run_on(const Batch& batch);

  InputOptions input_;
  std::vector<Polymorphic<Head>> heads_;
  int threads_;
  ProgramCache programs_;
};

}  // namespace cairn
