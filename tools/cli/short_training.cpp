#include "tools/cli/short_training.h"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <xxhash.h>

#include "engine/train/step.h"
#include "tools/detection/detector.h"
#include "tools/detection/task.h"

namespace cairn {
namespace {

// Every batch has one shape, and so one recording.
constexpr const char* kShortConfig = R"(
device: cpu
data: {train: {annotations: val.json, images: images}}
input: {short_side: 64, test_short_side: 64, max_side: 64, pad_to: 64}
model:
  backbone: {depth: 18, norm: group, freeze: 0}
  fpn: {channels: 32}
  rpn: {anchor_sizes: [16, 24, 32, 48, 64], pre_nms: 100, post_nms: 50, test_pre_nms: 50, test_post_nms: 20}
  box: {stage_ious: [0.5, 0.6, 0.7], samples: 32, hidden: 32}
  mask: {convs: 1, channels: 16}
  detections: {min_score: 0, limit: 5}
solver: {batch: 2, iterations: 4, lr: 0.001, warmup: 0, decay_at: []}
)";

void add_steps(Replica& replica, TrainingMemory& memory, Heartbeat& heartbeat, ShortTraining& result) {
  const auto alone = open_collective(*replica.device, {});
  Runner runner(heartbeat, 0);
  Stepper stepper(replica, memory, *alone, runner, 1);
  std::vector<std::future<StepMetrics>> queued(replica.spec.iterations);
  for (auto& step : queued) step = stepper.launch();
  for (auto& step : queued) {
    const StepMetrics metrics = step.get();
    if (metrics.fault) {
      throw FaultNoticed(*metrics.fault, fmt::format("step {} has a fault: {}", metrics.iteration, metrics.finding));
    }
    auto& figures = result.steps.emplace_back(metrics.losses);
    for (const auto& [name, loss] : metrics.losses) figures["total"] += loss;
    figures["grad_norm"] = metrics.grad_norm;
  }
}

}  // namespace

ShortTraining train_briefly(std::unique_ptr<Device> device, Precision precision, const fs::path& data, int threads) {
  Config config = parse_config(kShortConfig, "selftest", {"data.root=" + nlohmann::json(data).dump()});
  config.precision = precision;
  const auto heartbeat = std::make_unique<Heartbeat>();
  Job job = detection_job(config);
  job.rank.threads = threads;
  Replica replica(job);
  replica.device = std::move(device);  // the config leaves nothing for a device to choose
  DetectionTask& task = detection_task(replica);
  task.add_inference();
  TrainingMemory memory(replica, &heartbeat->position);
  task.initialize(memory.weights);

  ShortTraining result;
  add_steps(replica, memory, *heartbeat, result);

  const std::span<std::byte> weights = memory.store.at(Weights::kBuffer);
  std::vector<std::byte> copy(weights.size());
  replica.device->download(copy.data(), weights.data(), copy.size());
  result.hash = XXH3_64bits(copy.data(), copy.size());
  for (const Detection& one :
       Detector(task.config, task.inference, memory.store).detect({&task.train.images[0].path, 1})) {
    result.scores.push_back(one.score);
    const auto figures = std::to_array<double>({one.score, one.box.x0, one.box.y0, one.box.x1, one.box.y1});
    result.hash = XXH3_64bits_withSeed(figures.data(), sizeof figures, result.hash);
  }
  return result;
}

// Rounding decides which of the nearly equal proposals are kept, so only the first RPN losses can be held tightly.
std::vector<std::string> disagreements(const ShortTraining& found, const ShortTraining& expected, Precision precision) {
  constexpr double kLoose = 0.15;
  const double tight = precision == Precision::bf16 ? 0.03 : 0.001;
  std::vector<std::string> lines;
  const auto compare = [&](const std::string& what, double got, double wanted, double tolerance) {
    if (std::abs(got - wanted) <= tolerance * wanted) return;
    lines.push_back(fmt::format("{} is {:.6g}, and {:.6g} on the CPU", what, got, wanted));
  };
  for (const char* name : {"loss_rpn_cls", "loss_rpn_loc"}) {
    compare(fmt::format("{} of step 1", name), found.steps[0].at(name), expected.steps[0].at(name), tight);
  }
  for (std::size_t step = 0; step < expected.steps.size(); ++step) {
    compare(fmt::format("the loss of step {}", step + 1), found.steps[step].at("total"),
            expected.steps[step].at("total"), kLoose);
  }
  compare("the gradient's norm in step 1", found.steps[0].at("grad_norm"), expected.steps[0].at("grad_norm"), kLoose);
  compare("the best score", found.scores.empty() ? 0 : found.scores[0], expected.scores.at(0), kLoose);
  return lines;
}

}  // namespace cairn
