#include <random>

#include <sys/ptrace.h>

#include "engine/graph/autodiff.h"
#include "engine/train/memory.h"
#include "ops/detection/roi_align.h"
#include "ops/nn/conv.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/pool.h"
#include "tests/support/training.h"
#include "tools/detection/model_file.h"
#include "tools/detection/task.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using Faults = TrainingTest;

TEST_F(Faults, ALearningRateOf1000StopsAtTheFirstBadStepAndSavesNoNan) {
  const Outcome outcome = train("run", settings({"solver.lr=1000", "solver.iterations=50"}), 3);
  json line = fault("run");
  EXPECT_EQ(line["kind"], "nan");
  EXPECT_EQ(line["recurred"], true);
  EXPECT_EQ(line["images"].size(), 2U);
  EXPECT_EQ(line["iteration"], lines("run/metrics.jsonl").size() + 1);
  EXPECT_THAT(line["source"], testing::MatchesRegex(".*\\.cpp:[0-9]+"));
  for (const std::string input : line["inputs"]) EXPECT_THAT(input, testing::Not(HasSubstr("not finite")));
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr(line["node"]), HasSubstr("before  gradient norm"),
                                          HasSubstr("cairn resume run --set solver.lr=100")));

  ASSERT_EQ(checkpoints("run").size(), 1U);
  const TensorFile saved(checkpoints("run")[0]);
  EXPECT_EQ(saved.metadata().at("iteration"), std::to_string(line["iteration"].get<int>() - 1));
  for (const auto& [name, entry] : saved.entries()) {
    EXPECT_TRUE(std::ranges::all_of(saved.floats(name), [](float value) { return std::isfinite(value); })) << name;
  }
  EXPECT_FALSE(fs::exists(folder_ / "run/model.safetensors"));
  EXPECT_EQ(json::parse(cairn({"replay", "run", "--iteration", line["iteration"].dump(), "--json"}, 3).out)["node"],
            line["node"]);
}

TEST_F(Faults, ABadIndexIsReportedWithItsRowValueAndLimit) {
  train("run", {"--inject", "bounds:roi_heads.box_head.1.roi_align@2"}, 3);
  json line = fault("run");
  EXPECT_EQ(line["kind"], "bounds");
  EXPECT_EQ(line["node"], "roi_heads.box_head.1.roi_align");
  EXPECT_EQ(line["op"], "roi_align");
  EXPECT_EQ(line["found"], "the index at element 0 is 1073741824, outside [0, 2)");
}

TEST_F(Faults, AStepThatFailsLeavesTheRunAsIfItHadNotBeenTried) {
  train("clean");
  train("run", {"--inject", "nan:backbone.fpn_output3.grad@4"}, 3);
  EXPECT_EQ(fault("run")["node"], "backbone.fpn_output3.grad");
  cairn({"resume", "run"});
  expect_same_result("run", "clean");
}

// Failures at random times.
TEST_F(Faults, TransientOnesAreLoggedAndChangeNoBit) {
  const Arguments often = settings({"watchdog.restarts=4", "checkpoint.every=3", "solver.iterations=10"});
  train("clean", often);
  train("run",
        often + Arguments{"--inject", "crash:roi_heads.box_head.2.fc1@2,once", "--inject", "nan:solver.sgd@3,once",
                          "--inject", "bounds:roi_heads.rois@7,once", "--inject", "crash:data@10,once"});
  expect_same_result("run", "clean");
  std::vector<json> faults = lines("run/faults.jsonl");
  ASSERT_EQ(faults.size(), 4U);
  for (json& line : faults) EXPECT_EQ(line["recurred"], false) << line;
  EXPECT_EQ(faults[0]["node"], "roi_heads.box_head.2.fc1");
  EXPECT_EQ(faults[0]["iteration"], 2);
  EXPECT_EQ(faults[2]["node"], "roi_heads.rois");
  EXPECT_EQ(faults[3]["node"], "data");
}

TEST_F(Faults, TooManyTransientOnesEndTheRun) {
  const Outcome outcome = train("run",
                                settings({"watchdog.restarts=1", "solver.iterations=1000"}) +
                                    Arguments{"--inject", "crash:image@1,once", "--inject", "crash:image@4,once"},
                                3);
  EXPECT_EQ(lines("run/faults.jsonl").size(), 2U);
  EXPECT_THAT(outcome.err, HasSubstr("more such faults than watchdog.restarts"));
}

TEST_F(Faults, TheWatchdogNamesAHang) {
  train("run", settings({"watchdog.seconds=3"}) + Arguments{"--inject", "hang:proposal_generator.nms@1"}, 3);
  json line = fault("run");
  EXPECT_EQ(line["kind"], "hang");
  EXPECT_EQ(line["node"], "proposal_generator.nms");
  EXPECT_EQ(line["recurred"], true);
}

// A process that has a tracer is not seen to end before the tracer lets it, just as one that is stuck in a driver.
TEST_F(Faults, AWorkerThatOutlivesSigkillDoesNotHoldUpTheReport) {
  Process supervisor(train_command("run", settings({"watchdog.seconds=3"}) + Arguments{"--inject", "hang:image@3"}),
                     folder_.path());
  wait_for_iteration(supervisor, "run", 1);
  const pid_t worker = workers_of(supervisor).at(0);
  if (ptrace(PTRACE_SEIZE, worker, nullptr, nullptr) != 0) GTEST_SKIP() << "ptrace is not allowed";
  for (int tries = 0; tries < 6000 && supervisor.running(); ++tries) usleep(10'000);
  ASSERT_FALSE(supervisor.running());
  waitpid(worker, nullptr, 0);

  const Outcome outcome = supervisor.wait();
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("process {}, outlives SIGKILL", worker)));
  json line = fault("run");
  EXPECT_EQ(line["kind"], "hang");
  EXPECT_EQ(line["node"], "image");
  EXPECT_EQ(line["recurred"], nullptr);
  EXPECT_THAT(line["advice"], HasSubstr("stuck in a driver"));
}

TEST_F(Faults, InValidationAreNamedToo) {
  for (const std::string kind : {"nan", "crash"}) {
    train(kind,
          with_validation() + settings({"solver.iterations=2"}) + Arguments{"--inject", kind + ":roi_heads.scores.1@2"},
          3);
    json line = fault(kind);
    EXPECT_EQ(line["node"], "roi_heads.scores.1");
    EXPECT_EQ(line["validation"], true);
    EXPECT_THAT(line["images"][0], HasSubstr("data-0.png"));
    EXPECT_EQ(std::stoi(checkpoints(kind).at(1).filename()), 2);
    EXPECT_THAT(cairn({"replay", kind, "--iteration", "2", "--inject", kind + ":roi_heads.scores.1@2"}, 3).err,
                HasSubstr("in validation"));
  }
}

TEST_F(Faults, AnInjectionThatCannotBeRunIsRefusedAndLeavesNothing) {
  EXPECT_THAT(train("run", {"--inject", "nan:nowhere@1"}, 2).err, HasSubstr("no node nowhere"));
  EXPECT_THAT(train("run", {"--inject", "bounds:image@1"}, 2).err, HasSubstr("reads no index"));
  EXPECT_THAT(train("run", {"--inject", "nan:image"}, 2).err, HasSubstr("KIND:NODE@ITERATION"));
  EXPECT_FALSE(fs::exists(folder_ / "run"));
}

// Every node and every floating-point output when thorough, and otherwise a seeded sample.
TEST_F(Faults, SweepAttributesEachPlantedFaultToItsNode) {
  const Arguments brief = settings({"solver.iterations=1", "solver.batch=4", "solver.accumulate=2"});
  std::vector<std::pair<std::string, std::string>> injections;
  for (json& node : json::parse(cairn(Arguments{"graph", "tiny.yaml", "--json"} + brief).out)) {
    const std::string name = node["name"];
    injections.emplace_back(name, fmt::format("crash:{}@1", name));
    for (std::size_t output = 0; output < node["outputs"].size(); ++output) {
      if (node["outputs"][output]["dtype"] == "f32")
        injections.emplace_back(name, fmt::format("nan:{}@1,output={}", name, output));
    }
  }
  ASSERT_GT(injections.size(), 600U);
  std::ranges::shuffle(injections, std::mt19937(1));
  if (!is_thorough()) injections.resize(16);

  train("clean", brief);
  int unread = 0;
  for (const auto& [node, injection] : injections) {
    SCOPED_TRACE(injection);
    fs::remove_all(folder_ / "run");
    const Outcome outcome = run_cairn(train_command("run", brief + Arguments{"--inject", injection}), folder_.path());
    if (outcome.status == 0 && injection.starts_with("nan")) {
      ++unread;
      expect_same_result("run", "clean");
      continue;
    }
    EXPECT_EQ(outcome.status, 3) << outcome.err;
    json line = fault("run");
    EXPECT_EQ(line["node"], node);
    EXPECT_EQ(line["kind"], injection.substr(0, injection.find(':')));
    EXPECT_EQ(line["recurred"], true);
  }
  fmt::print("{} injections, {} of them in an output that nothing reads\n", injections.size(), unread);
}

TEST_F(Faults, ABatchWithNoObjectIsAnOrdinaryStep) {
  write_data("data.json", {{.objects = 0}, {.objects = 0}, {.objects = 0}, {.objects = 1}});
  train("run");
  std::vector<json> log = lines("run/metrics.jsonl");
  const auto empty = std::ranges::find(log, 0, [](const json& line) { return line["foreground_rois"].get<int>(); });
  ASSERT_NE(empty, log.end());
  EXPECT_EQ((*empty)["losses"]["loss_mask"], 0);
  EXPECT_EQ((*empty)["losses"]["loss_box_reg_stage2"], 0);
  EXPECT_GT((*empty)["grad_norm"], 0);
}

TEST_F(Faults, ThreeThousandBoxesInOneLargeImageTrain) {
  write_data("data.json", {{{200, 120}}, {{1333, 800}, 3000, 12}, {{200, 120}}});
  train("run", settings({"input.short_side=800", "input.max_side=1333", "solver.batch=1", "solver.iterations=3",
                         "model.box.samples=512"}));
  std::vector<json> log = lines("run/metrics.jsonl");
  EXPECT_EQ(std::ranges::count_if(log, [](const json& line) { return line["foreground_rois"] == 128; }), 1);
}

// A GPU that is already full.
TEST_F(Faults, APlanJustOverTheFreeMemoryIsRefusedWithWhatWouldFit) {
  const Settings large{"solver.batch=8", "input.short_side=640", "input.max_side=960"};
  const Replica replica(detection_job(load_config(folder_ / "tiny.yaml", large)));
  const std::size_t need = needed_bytes(replica);
  require_memory(replica, need);
  EXPECT_THAT([&] { require_memory(replica, need - (1 << 20)); },
              is_rejected(fmt::format("needs {} MiB", need >> 20), fmt::format("{} MiB are free", (need >> 20) - 1),
                          "solver.accumulate=2", "solver.batch=4"));
  EXPECT_THAT([&] { require_memory(replica, 1 << 20); }, is_rejected("Even one at a time"));

  const Outcome outcome =
      train("run", settings({"solver.batch=4096", "input.short_side=4000", "input.max_side=6000"}), 2);
  EXPECT_THAT(outcome.err, HasSubstr("are free"));
  EXPECT_FALSE(fs::exists(folder_ / "run"));
}

// The weight gradient of a large 3x3 convolution, under a pyramid whose other levels have no RoI.
TEST(Gradients, AConvolutionUnderEmptyPyramidLevelsHasTheRightGradient) {
  Graph graph;
  const Scope scope(graph, "e");
  const Tensor x = graph.input(DType::f32, {1, 150, 200, 256});
  const Tensor weight = graph.input(DType::f32, {512, 3, 3, 256});
  const Rois rois{graph.input(DType::f32, {1, 4}), graph.input(DType::i32, {1})};
  Pyramid pyramid{conv(scope, x, weight, {})};
  while (pyramid.size() < 4) pyramid.push_back(max_pool(scope, pyramid.back(), 1, 2));
  const Tensor pooled = roi_align(scope, pyramid, rois, {});
  const Tensor ones = graph.input(DType::f32, pooled.shape);
  const Tensor gradient = Backward(graph, {{pooled, ones}}, {weight}, add).of(weight);
  graph.keep(gradient);

  const auto device = open_device({});
  const Plan plan = plan_memory({&graph});
  Store store(*device, plan.bytes);
  Program program(graph, plan, store);
  std::vector<float> values(x.size());
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = Random{}.uniform(at);
  program.write(x, values);
  program.write(ones, std::vector<float>(ones.size(), 1));
  program.write(rois.boxes, std::array{400.F, 200.F, 428.F, 228.F});  // each bin is one pixel of the first level
  program.run();
  EXPECT_FALSE(store.fault());

  const std::vector<float> found = program.read(gradient);
  for (Index at = 0; at < weight.size(); at += 997) {
    const Index tap = at / 256 % 9;
    double expected = 0;
    for (Index bin = 0; bin < 49; ++bin) {
      expected += values[((49 + bin / 7 + tap / 3) * 200 + 99 + bin % 7 + tap % 3) * 256 + at % 256];
    }
    ASSERT_NEAR(found[at], expected, 1e-3) << at;
  }
}

}  // namespace
}  // namespace cairn::test
