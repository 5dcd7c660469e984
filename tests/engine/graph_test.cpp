#include "engine/graph/graph.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "engine/graph/autodiff.h"
#include "engine/graph/passes.h"
#include "engine/graph/random.h"
#include "engine/runtime/binder.h"
#include "engine/runtime/program.h"
#include "engine/runtime/weights.h"
#include "tests/support/files.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<float>;

// The engine has no ops of its own. These are all y = epilogue(x), and differ in what the passes may do with them.
const Op kToyOp("toy");

Tensor toy(const Scope& scope, const Tensor& x, Fusion fusion, const Epilogue& epilogue = {}) {
  NodeBuilder node(scope, kToyOp);
  node.input("x", x);
  node.input("addend", epilogue.addend, DType::f32, x.shape);
  node.input("gate", epilogue.gate, DType::f32, x.shape);
  Tensor y = fusion == Fusion::pointwise ? node.output_over(x) : node.output(x.dtype, x.shape, x.count);
  node.fusion(fusion, epilogue);
  node.on_bind([=](Binder& binder) {
    binder.launch(binder.rows(x, 1, x.row_size()),
                  ApplyEpilogue{binder.floats(x), {}, binder.epilogue(), binder.floats(y), x.row_size()});
  });
  node.on_gradient([=](Backward& backward) {
    const Tensor gradient =
        toy(backward.scope(), backward.of(y), Fusion::pointwise, {.gate = epilogue.relu ? y : epilogue.gate});
    backward.add(x, gradient);
    backward.add(epilogue.addend, gradient);
  });
  return y;
}

Tensor toy_copy(const Scope& scope, const Tensor& x) { return toy(scope, x, Fusion::producer); }
Tensor toy_relu(const Scope& scope, const Tensor& x) { return toy(scope, x, Fusion::pointwise, {.relu = true}); }
Tensor toy_add(const Scope& scope, const Tensor& x, const Tensor& addend) {
  return toy(scope, x, Fusion::pointwise, {.addend = addend});
}

// Stands for the sum of x times `slope`, of which only the gradient is computed.
Tensor toy_loss(const Scope& scope, const Tensor& x, const Tensor& slope) {
  NodeBuilder node(scope, kToyOp);
  node.input("x", x);
  node.on_gradient([=](Backward& backward) { backward.add(x, toy_copy(backward.scope(), slope)); });
  return node.output(DType::f32, {1});
}

std::vector<std::string> names_of_nodes(const Graph& graph) {
  return graph.nodes | std::views::transform(&Node::name) | std::ranges::to<std::vector>();
}

class Graphs : public testing::Test {
 protected:
  Tensor input(Shape shape = {4}) { return graph_.input(DType::f32, std::move(shape)); }
  Program compile() { return {graph_, plan_memory({&graph_}), store_}; }

  std::unique_ptr<Device> device_ = open_device({DeviceChoice::cpu, 1});
  Store store_{*device_, 1 << 16};
  Graph graph_;
  Scope root_{graph_};
};

TEST_F(Graphs, NodesHaveUniqueDottedNamesAndTheirSourceLine) {
  const Tensor x = input();
  const int line = __LINE__ + 1;
  const Scope layer = root_ / "head" / "fc";
  for (int i = 0; i < 3; ++i) toy_relu(layer, x);
  toy_relu(root_, x);
  EXPECT_THAT(names_of_nodes(graph_), ElementsAre("head.fc", "head.fc.toy", "head.fc.toy2", "toy"));
  EXPECT_STREQ(graph_.nodes[0].source.file, "tests/engine/graph_test.cpp");
  EXPECT_EQ(graph_.nodes[0].source.line, line);
  EXPECT_THAT(Op::registered(), testing::Contains("toy"));
}

TEST_F(Graphs, AWrongTypeNamesTheNodeTheExpectationAndWhatCame) {
  NodeBuilder node(root_ / "layer", kToyOp);
  const Tensor x = input({2, 3});
  node.input("x", x, DType::f32, {kAny, 3});
  EXPECT_THAT(
      [&] { node.input("x", x, DType::f32, {2, 4}); },
      fails_with<std::invalid_argument>("layer (toy)", "graph_test.cpp:", "x to be f32[2, 4], but it is f32[2, 3]"));
  EXPECT_THROW(node.input("x", x, DType::f32, {2, 3, kAny}), std::invalid_argument);
  EXPECT_THROW(node.input("x", x, DType::i32), std::invalid_argument);
  EXPECT_THROW(node.floats("x", graph_.input(DType::i32, {2}), {2}), std::invalid_argument);
  EXPECT_THAT([&] { node.update(x); }, fails_with<std::invalid_argument>("a stored tensor"));
}

TEST_F(Graphs, AViewKeepsTheElementsAndACountedAxis) {
  Tensor x = input({2, 6});
  EXPECT_EQ(x.reshaped({4, 3}).value, x.value);
  EXPECT_THROW(x.reshaped({4, 4}), std::invalid_argument);
  x.count = graph_.input(DType::i32, {1}).value;
  EXPECT_EQ(x.reshaped({2, 2, 3}).count, x.count);
  EXPECT_THROW(x.reshaped({4, 3}), std::invalid_argument);
}

TEST_F(Graphs, AParameterIsDeclaredOnceAndFrozenByItsScope) {
  const Tensor first = (root_ / "a").parameter({"weight", {2, 3}});
  EXPECT_EQ((root_ / "a").parameter({"weight", {2, 3}}).value, first.value);
  (root_.frozen_if(true) / "b").frozen_if(false).parameter({"weight", {1}});
  ASSERT_EQ(graph_.parameters.size(), 2);
  EXPECT_EQ(graph_.parameters[0].update, Update::decayed);
  EXPECT_EQ(graph_.parameters[1].name, "b.weight");
  EXPECT_EQ(graph_.parameters[1].update, Update::frozen);
}

TEST_F(Graphs, GradientsOfEveryUseReachTheFlatBuffer) {
  const Parameter trained{"trained", {4}};
  const Tensor w = root_.parameter(trained);
  const Tensor frozen = toy_copy(root_ / "stem", root_.frozen_if(true).parameter({"frozen", {4}}));
  const Tensor y = toy_add(root_ / "sum", toy_relu(root_ / "relu", toy_add(root_ / "shift", w, frozen)), w);
  const Tensor slope = input();
  differentiate_parameters(graph_, {toy_loss(root_ / "loss", y, slope)}, toy_add);
  EXPECT_THAT(names_of_nodes(graph_), testing::Contains("relu.grad"));
  EXPECT_THAT(names_of_nodes(graph_), testing::Not(testing::Contains("stem.grad")));

  optimize(graph_);
  Weights weights(store_, ParameterLayout(graph_.parameters));
  weights.allocate_gradients();
  weights.set(trained, Numbers{1, -1, 2, -2});
  Program program = compile();
  program.write(slope, Numbers{1, 2, 3, 4});
  Numbers gradient(4);
  const auto forward = std::ranges::count(graph_.nodes, Phase::forward, &Node::phase);
  program.run(0, forward, Timing::phases);
  device_->download(gradient.data(), store_.at(Weights::kGradientBuffer).data(), 16);
  EXPECT_THAT(gradient, testing::Each(0));
  program.run(forward, graph_.nodes.size(), Timing::phases);
  device_->download(gradient.data(), store_.at(Weights::kGradientBuffer).data(), 16);
  EXPECT_THAT(gradient, ElementsAre(2, 2, 6, 4));
}

TEST_F(Graphs, AParameterThatNoLossReachesIsRefused) {
  root_.parameter({"idle", {4}});
  const Tensor loss = toy_loss(root_, root_.parameter({"used", {4}}), input());
  EXPECT_THAT([&] { differentiate_parameters(graph_, {loss}, toy_add); }, fails_with<std::logic_error>("idle"));
}

TEST_F(Graphs, AnOpWithoutAGradientBetweenAWeightAndALossMustSaySo) {
  enum class Way { silent, stopped, integers, frozen, unused };
  const auto differentiating = [](Way way) {
    return [way] {
      Graph graph;
      const Scope root(graph);
      const Tensor w = root.parameter({"w", {4}});
      NodeBuilder node(root / "opaque", kToyOp);
      node.input("x", way == Way::frozen ? root.frozen_if(true).parameter({"frozen", {4}}) : w);
      if (way == Way::stopped) node.stop_gradient();
      Tensor y = node.output(way == Way::integers ? DType::i32 : DType::f32, {4});
      if (way == Way::integers) {
        NodeBuilder reader(root / "reader", kToyOp);
        reader.input("x", y, DType::i32);
        y = reader.output(DType::f32, {4});
      }
      const Tensor sum = way == Way::unused ? w : toy_add(root / "sum", y, w);
      differentiate_parameters(graph, {toy_loss(root / "loss", sum, graph.input(DType::f32, {4}))}, toy_add);
    };
  };
  EXPECT_THAT(differentiating(Way::silent), fails_with<std::logic_error>("opaque", "graph_test.cpp", "no gradient"));
  for (const Way way : {Way::stopped, Way::integers, Way::frozen, Way::unused}) EXPECT_NO_THROW(differentiating(way)());
}

TEST_F(Graphs, DeadNodesGoAndUpdatesStay) {
  const Tensor x = toy_copy(root_ / "needed", input());
  toy_relu(root_ / "dead2", toy_copy(root_ / "dead1", x));
  graph_.keep(toy_copy(root_ / "kept", x));
  NodeBuilder(root_ / "update", kToyOp).update(graph_.stored("state", DType::f32, {4}));
  remove_dead_nodes(graph_);
  EXPECT_THAT(names_of_nodes(graph_), ElementsAre("needed", "kept", "update"));
}

TEST_F(Graphs, AnAddAndAReluFuseIntoTheirProducer) {
  const Tensor x = input();
  const Tensor produced = toy_copy(root_ / "producer", x);
  const Tensor late = toy_copy(root_ / "late", input());
  const Tensor y = toy_relu(root_ / "relu", toy_add(root_ / "add", produced, late));
  graph_.keep(toy_add(root_ / "after_relu", y, x));
  optimize(graph_);
  EXPECT_THAT(names_of_nodes(graph_), ElementsAre("late", "producer", "after_relu"));
  EXPECT_EQ(graph_.resolve(produced.value), y.value);
}

TEST_F(Graphs, FusionLeavesWhatOthersNeed) {
  const Tensor x = input();
  const Tensor kept = toy_copy(root_, x);
  const Tensor shared = toy_copy(root_, x);
  const Tensor forward = toy_copy(root_, x);
  for (const Tensor& y : {kept, toy_relu(root_, kept), toy_relu(root_, shared), toy_relu(root_, shared),
                          toy_relu(root_, toy(root_, x, Fusion::none)), toy_add(root_, toy_add(root_, x, x), x)}) {
    graph_.keep(y);
  }
  graph_.phase = Phase::backward;
  graph_.keep(toy_relu(root_, forward));
  const auto before = names_of_nodes(graph_);
  optimize(graph_);
  EXPECT_EQ(names_of_nodes(graph_), before);
}

TEST_F(Graphs, AProducerStaysWhereItsOtherOutputIsReadBeforeItsConsumer) {
  NodeBuilder pair(root_ / "pair", kToyOp);
  pair.fusion(Fusion::producer);
  const Tensor first = pair.output(DType::f32, {4});
  graph_.keep(toy_copy(root_ / "reader", pair.output(DType::f32, {4})));
  graph_.keep(toy_relu(root_ / "relu", first));
  fuse_epilogues(graph_);
  EXPECT_THAT(names_of_nodes(graph_), ElementsAre("pair", "reader", "relu"));
}

TEST_F(Graphs, ConversionsMergeBeforeTheirFirstReaderOrAfterTheirLastWriter) {
  const auto convert = [&](const char* name, const Tensor& x) { return toy(root_ / name, x, Fusion::conversion); };
  const Tensor a = toy_copy(root_ / "a", convert("weight", input()));
  const Tensor gradient = convert("gradient", a);
  const Tensor b = toy_add(root_ / "b", convert("between", a), convert("weight", input()));
  const Tensor later = convert("gradient", b);
  graph_.keep(gradient);
  graph_.keep(later);
  const Tensor first = graph_.nodes[0].inputs[0].tensor;
  const Tensor second = std::ranges::find(graph_.nodes, "weight.toy", &Node::name)->inputs[0].tensor;
  merge_conversions(graph_);
  EXPECT_THAT(names_of_nodes(graph_), ElementsAre("weight+1", "a", "between", "b", "gradient+1"));

  Program program = compile();
  program.write(first, Numbers{1, 2, 3, 4});
  program.write(second, Numbers{10, 20, 30, 40});
  program.run();
  EXPECT_THAT(program.read(gradient), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(program.read(later), ElementsAre(11, 22, 33, 44));
}

TEST_F(Graphs, APlanReusesMemoryAndWorksInPlace) {
  constexpr std::size_t kBytes = 4096;
  Tensor x = input({kBytes / 4});
  for (int i = 0; i < 10; ++i) x = toy_copy(root_, x);
  const Tensor y = toy_relu(root_, x);
  graph_.keep(y);
  const Plan plan = plan_memory({&graph_});
  EXPECT_EQ(plan.bytes, 3 * kBytes);  // the input, and two that take turns
  EXPECT_EQ(plan.slots[y.value].offset, plan.slots[x.value].offset);
}

TEST_F(Graphs, OnePlanServesEveryShapeWithinItsLargest) {
  const auto model = [](Index first, Index second) {
    Graph graph;
    for (const Index size : {first, second}) graph.keep(toy_copy(graph, graph.input(DType::f32, {size})));
    return graph;
  };
  const Graph wide = model(640, 64);
  const Graph tall = model(64, 640);
  const Plan plan = plan_memory({&wide, &tall});
  EXPECT_EQ(plan.bytes, 4 * 640 * sizeof(float));
  EXPECT_NO_THROW(Program(model(640, 640), plan, store_));
  EXPECT_THAT([&] { Program(model(641, 1), plan, store_); }, fails_with<std::logic_error>("larger than planned"));
  Store small(*device_, plan.bytes - 1);
  EXPECT_THAT([&] { Program(wide, plan, small); }, fails_with<std::logic_error>("larger than the arena"));
  EXPECT_THROW(plan_memory({&wide, &graph_}), std::logic_error);
}

// Every value is a whole number, so the host's forward and backward passes are exact too.
TEST_F(Graphs, RandomGraphsSurviveAutodiffFusionAndPlanning) {
  constexpr int kWidth = 8;
  struct Step {
    Tensor y;
    int x = 0;
    int addend = -1;
    bool relu = false;
    Numbers value = Numbers(kWidth);
    Numbers gradient = Numbers(kWidth);
  };
  std::size_t fused = 0;
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    int draws = 0;
    const auto below = [&](int limit) { return static_cast<int>(Random{seed}.below(limit, draws++)); };
    Graph graph;
    std::vector<Step> steps{{graph.input(DType::f32, {kWidth})}};
    Numbers slope(kWidth);
    for (Numbers* values : {&steps[0].value, &slope}) {
      for (float& value : *values) value = static_cast<float>(below(9) - 4);
    }
    for (int i = 1; i < 16; ++i) {
      Step step{.x = i - 1 - below(std::min(i, 2)), .addend = below(2) == 0 ? below(i) : -1, .relu = below(4) == 0};
      step.y = toy(graph, steps[step.x].y, static_cast<Fusion>(below(3)),
                   {.addend = step.addend < 0 ? Tensor{} : steps[step.addend].y});
      if (step.relu) step.y = toy_relu(graph, step.y);
      for (int k = 0; k < kWidth; ++k) {
        const float sum = steps[step.x].value[k] + (step.addend < 0 ? 0 : steps[step.addend].value[k]);
        step.value[k] = step.relu ? std::max(sum, 0.F) : sum;
      }
      steps.push_back(step);
    }
    steps.back().gradient = slope;
    for (auto step = steps.rbegin(); step + 1 != steps.rend(); ++step) {
      for (int k = 0; k < kWidth; ++k) {
        const float share = step->relu && step->value[k] <= 0 ? 0 : step->gradient[k];
        steps[step->x].gradient[k] += share;
        if (step->addend >= 0) steps[step->addend].gradient[k] += share;
      }
    }

    const Tensor slope_input = graph.input(DType::f32, {kWidth});
    const Tensor gradient = Backward(graph, {{steps.back().y, slope_input}}, {steps[0].y}, toy_add).of(steps[0].y);
    const Step& middle = steps[below(16)];
    for (const Tensor& result : {gradient, middle.y, steps.back().y}) graph.keep(result);
    optimize(graph);
    fused += std::ranges::count_if(graph.values, [](const Value& value) { return value.fused_into != kNoValue; });
    Program program(graph, plan_memory({&graph}), store_);
    program.write(steps[0].y, steps[0].value);
    program.write(slope_input, slope);
    for (int run = 0; run < 2; ++run) {
      program.run();
      ASSERT_EQ(program.read(steps.back().y), steps.back().value) << "seed " << seed;
      ASSERT_EQ(program.read(middle.y), middle.value) << "seed " << seed;
      ASSERT_EQ(program.read(gradient), steps[0].gradient) << "seed " << seed;
    }
  }
  EXPECT_GT(fused, 300);
}

TEST_F(Graphs, AProgramFollowsACountAndRecordsTheFirstBadOne) {
  const Tensor count = graph_.input(DType::i32, {1});
  Tensor x = input({3, 2});
  x.count = count.value;
  graph_.keep(toy_copy(root_, input()));
  const Tensor y = toy_relu(root_, x);
  graph_.keep(y);
  Program program = compile();
  program.write(x, Numbers{1, -2, 3, 4, 5, 6});
  const auto run_with = [&](std::int32_t live) {
    program.write(count, std::array{live});
    program.run();
    return program.read(y);
  };
  EXPECT_THAT(run_with(2), ElementsAre(1, 0, 3, 4));
  EXPECT_THAT(run_with(0), testing::IsEmpty());
  EXPECT_FALSE(store_.fault());

  run_with(4);
  run_with(-1);
  EXPECT_EQ(store_.fault().value().node, 1);
  EXPECT_EQ(describe(store_.fault().value()), "the count at element 0 is 4, outside [0, 3]");
  store_.clear_fault();
  EXPECT_FALSE(store_.fault());
  EXPECT_THROW(program.write(x, Numbers(7)), std::logic_error);
}

TEST_F(Graphs, ANodeCannotBindATensorThatItDidNotDeclare) {
  const Tensor x = input();
  NodeBuilder(root_ / "sly", kToyOp).on_bind([=](Binder& binder) { binder.data(x); });
  EXPECT_THAT([&] { compile(); }, fails_with<std::logic_error>("sly", "did not declare"));
}

}  // namespace
}  // namespace cairn::test
