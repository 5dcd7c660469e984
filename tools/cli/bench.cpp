#include <algorithm>
#include <chrono>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "engine/io/console.h"
#include "engine/train/profile.h"
#include "engine/train/step.h"
#include "ops/nn/conv.h"
#include "ops/nn/pointwise.h"
#include "tools/cli/commands.h"
#include "tools/detection/detector.h"
#include "tools/detection/task.h"

namespace cairn {
namespace {

constexpr int kUntimedRuns = 2;  // they touch memory, generate code and record graphs
constexpr std::size_t kListedNodes = 25;

// Calls `run` for a few seconds in all, and returns the median of its times.
double median_seconds(const std::function<void(bool timed)>& run, double budget, std::size_t most) {
  for (int untimed = 0; untimed < kUntimedRuns; ++untimed) run(false);
  std::vector<double> times;
  while (times.size() < 3 || (std::ranges::fold_left(times, 0.0, std::plus{}) < budget && times.size() < most)) {
    const auto start = std::chrono::steady_clock::now();
    run(true);
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

DeviceLimits measure_limits(Device& device) {
  Graph graph;
  const Scope scope(graph, "limit");
  const Tensor matrix = graph.input(DType::f32, {2048, 2048});
  const Tensor large = graph.input(DType::f32, {32768, 1024});
  graph.keep(linear(scope, matrix, matrix, {}));
  graph.keep(relu(scope, large));
  const Plan plan = plan_memory({&graph});
  Store store(device, plan.bytes);
  Program program(graph, plan, store);
  program.write(large, std::vector<float>(large.size(), 1));

  DeviceLimits limits;
  for (int run = 0; run < 5; ++run) {
    std::vector<NodeCost> costs;
    program.run(Timing::nodes);
    RunTimes(program, 0, Timing::nodes).collect(costs);
    limits.flops_per_second = std::max(limits.flops_per_second, costs[0].flops / costs[0].seconds);
    limits.bytes_per_second = std::max(limits.bytes_per_second, costs[1].bytes / costs[1].seconds);
  }
  return limits;
}

struct Timed {
  double seconds;
  Profile profile;
  double foreground = 0;  // RoIs in an image
};

// By the host's clock, with the steps queued as in training. On a GPU, a round has one step that times each node.
Timed time_training(Replica& replica, TrainingMemory& memory, Heartbeat& heartbeat) {
  const auto alone = open_collective(*replica.device, {});
  Runner runner(heartbeat, 0);
  Stepper stepper(replica, memory, *alone, runner, 1);
  Timed result{0, Profile(stepper.labels())};
  const int steps = replica.device->is_like_gpu() ? Stepper::kTimedEvery : 1;
  std::future<StepMetrics> pending = stepper.launch();
  const auto round = [&](bool timed) {
    for (int step = 0; step < steps; ++step) {
      const StepMetrics metrics = std::exchange(pending, stepper.launch()).get();
      if (metrics.fault) throw FaultNoticed(*metrics.fault, "a fault in training: " + metrics.finding);
      if (timed && metrics.timing == Timing::nodes) {
        result.profile.add(metrics.iteration, metrics.nodes, metrics.seconds.data);
      }
      result.foreground = 1.0 * metrics.counters.at("foreground_rois") / replica.job.options.batch;
    }
  };
  result.seconds = median_seconds(round, 10, steps == 1 ? 50 : 7) / steps;
  return result;
}

// From an image's file to its detections.
Timed time_inference(const DetectionTask& task, Store& store) {
  Graph graph;
  task.inference.build(graph, task.inference.largest.front());
  std::vector<NodeLabel> labels;
  add_labels(labels, graph);
  Profile profile(labels);

  Detector detector(task.config, task.inference, store);
  const Dataset& dataset = task.val ? *task.val : task.train;
  int images = 0;
  const auto detect = [&](bool) { detector.detect({&dataset.images[images++ % dataset.images.size()].path, 1}); };
  const double seconds = median_seconds(detect, 5, 50);
  detector.run = [&](Program& program) {
    program.run(Timing::nodes);
    std::vector<NodeCost> costs;
    RunTimes(program, 0, Timing::nodes).collect(costs);
    profile.add(images, costs, 0);
  };
  for (int run = 0; run < 3; ++run) detect(true);
  return {seconds, profile};
}

// Images a second on one thread, from their files to a batch.
double loader_rate(const TrainLoader& loader) {
  const auto start = std::chrono::steady_clock::now();
  std::chrono::duration<double> spent{};
  double images = 0;
  for (int step = 0; spent.count() < 0.5; ++step) {
    images += static_cast<double>(loader.load(step, 0).images.size());
    spent = std::chrono::steady_clock::now() - start;
  }
  return images / spent.count();
}

}  // namespace

void bench_command(const fs::path& config, const CommonOptions& options) {
  const Config given = load_config(config, options.settings);
  Config startable = given;  // frozen random weights learn nothing, but can be timed
  startable.weights = "any";
  check_trainable(startable);
  const auto heartbeat = std::make_unique<Heartbeat>();
  Job job = detection_job(given);
  job.rank.threads = options.threads;
  Replica replica(job);
  DetectionTask& task = detection_task(replica);
  task.add_inference();
  const DeviceLimits limits = measure_limits(*replica.device);
  require_memory(replica, replica.device->free_bytes());
  TrainingMemory memory(replica, &heartbeat->position);
  task.initialize(memory.weights);
  const double loaded = loader_rate(*task.loader);
  const Timed inference = time_inference(task, memory.store);
  const Timed training = time_training(replica, memory, *heartbeat);

  const double batch = replica.job.options.batch;
  if (options.json) {
    using Json = nlohmann::ordered_json;
    const auto figures = [](const Timed& timed, double images) {
      return Json{
          {"seconds", timed.seconds}, {"images_per_second", images / timed.seconds}, {"nodes", timed.profile.nodes()}};
    };
    Json train = figures(training, batch);
    train["foreground_rois"] = training.foreground;
    fmt::print("{}", json_line({{"device", replica.device->name()},
                                {"flops_per_second", limits.flops_per_second},
                                {"bytes_per_second", limits.bytes_per_second},
                                {"memory_bytes", needed_bytes(replica)},
                                {"loader", {{"images_per_second", loaded}}},
                                {"train", train},
                                {"inference", figures(inference, 1)}}));
    return;
  }
  fmt::print("Training\n{}\nInference\n{}\n", training.profile.table(kListedNodes, limits),
             inference.profile.table(kListedNodes, limits));
  fmt::print("{} reaches {:.0f} GFLOP/s in an fp32 matrix product, and {:.0f} GB/s.\n", replica.device->name(),
             limits.flops_per_second / 1e9, limits.bytes_per_second / 1e9);
  fmt::print("Loader:    {:.0f} images/s on each thread\n", loaded);
  fmt::print(
      "Training:  {:.3f} s a step, {:.2f} images/s, in {} MiB, with {:.0f} foreground RoIs an image\nInference: {:.3f} "
      "s an image, {:.2f} images/s\n",
      training.seconds, batch / training.seconds, needed_bytes(replica) >> 20, training.foreground, inference.seconds,
      1 / inference.seconds);
}

}  // namespace cairn
