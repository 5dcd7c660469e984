#pragma once

// Style transfer trains a signal, and not a network. The signal starts as the content. It keeps the content's features,
// while the Gram matrices of its features move to those of the style.

#include <functional>
#include <string>
#include <vector>

#include "engine/train/task.h"

namespace cairn::style {

// Each medium has its own defaults for those that are 0 here.
struct Settings {
  fs::path content;
  fs::path style;
  int iterations = 200;
  double lr = 0;
  float style_weight = 0;      // the content's is 1
  float variation_weight = 0;  // of a picture

  std::string weights = "hf://timm/vgg16.tv_in1k";
  int blocks = 5;      // of VGG-16
  int side = 384;      // a picture's longer one
  int filters = 1024;  // of a voice's convolution
};

struct Signal {
  Shape shape;
  std::vector<float> values;
};

struct Features {
  Tensor content;
  std::vector<Tensor> style;
};

// A frozen network.
struct Network {
  std::function<Features(const Scope&, const Tensor& signal)> features;
  std::function<void(Weights&, const std::vector<Parameter>&)> initialize;
  std::string config;  // its lines of the run's
};

class Transfer final : public Task {
 public:
  static constexpr const char* kResult = "result";  // the one trained parameter

  Transfer(Settings settings, Network network, Signal content, Signal style);

  Blueprint plan_step(int micro_batch_size) const override;
  void initialize(Weights& weights) const override;
  MicroBatch load(int iteration, int micro_batch, const ReadItem& read) const override;
  std::vector<std::string> items(int iteration, int micro_batch) const override;
  OnResume on_resume(const std::string& key) const override;
  std::string loss_label(const std::string& loss) const override;

 private:
  void build_targets(Graph& graph) const;
  void build_step(Graph& graph) const;

  Settings settings_;
  Network network_;
  Signal content_;
  Signal style_;
  Blueprint targets_;
};

// The trained signal in a run's model file.
Signal read_result(const RunFolder& folder);

}  // namespace cairn::style
