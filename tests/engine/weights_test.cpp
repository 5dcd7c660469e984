#include "engine/runtime/weights.h"

#include <cmath>
#include <numeric>

#include "engine/runtime/program.h"
#include "tests/support/files.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<float>;

class StoredWeights : public testing::Test {
 protected:
  std::unique_ptr<Device> device_ = open_device({DeviceChoice::cpu, 1});
  Store store_{*device_, 0};
};

TEST(ParameterLayout, GroupsByUpdateAndAligns) {
  const ParameterLayout layout(
      {{"frozen", {1}, {}, Update::frozen}, {"first", {65}}, {"norm", {64}, {}, Update::undecayed}, {"second", {2}}});
  std::vector<std::string> places;
  for (const auto& entry : layout.entries()) places.push_back(entry.name + " " + std::to_string(entry.offset));
  EXPECT_THAT(places, ElementsAre("first 0", "second 128", "norm 192", "frozen 256"));
  EXPECT_EQ(layout.decayed_size(), 192);
  EXPECT_EQ(layout.trained_size(), 256);
  EXPECT_EQ(layout.size(), 320);
}

TEST_F(StoredWeights, AreReorderedBetweenFileAndDevice) {
  Graph graph;
  const Tensor w = Scope(graph).parameter({.name = "w", .shape = {2, 1, 2, 3}, .file_axes = {0, 3, 1, 2}});
  const Parameter parameter = graph.parameters[0];
  EXPECT_THAT(parameter.file_shape, ElementsAre(2, 3, 1, 2));
  Weights weights(store_, ParameterLayout({parameter}));
  Numbers values(12);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i);
  weights.set(parameter, values);
  EXPECT_THAT(Program(graph, {{{}}}, store_).read(w), ElementsAre(0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11));
  EXPECT_EQ(weights.get(parameter), values);
  EXPECT_THROW(weights.set(parameter, Numbers(11)), std::logic_error);
}

TEST_F(StoredWeights, AtFirstFollowTheirDistributionSeedAndName) {
  const auto draw = [&](const char* name, Init init, std::uint32_t seed) {
    const Parameter parameter{name, {40001}, init};
    Weights weights(store_, ParameterLayout({parameter}));
    weights.initialize(parameter, seed);
    return weights.get(parameter);
  };
  const auto moment = [](const Numbers& values, int power) {
    double sum = 0;
    for (const float value : values) sum += std::pow(value, power);
    return sum / static_cast<double>(values.size());
  };
  // Each bound is five standard errors.
  const Numbers normal = draw("a", {Init::Kind::normal, 2}, 1);
  EXPECT_NEAR(moment(normal, 1), 0, 0.05);
  EXPECT_NEAR(moment(normal, 2), 4, 0.14);
  EXPECT_NEAR(moment(normal, 4), 48, 3.9);
  const Numbers uniform = draw("a", {Init::Kind::uniform, 3}, 1);
  EXPECT_NEAR(moment(uniform, 1), 0, 0.043);
  EXPECT_NEAR(moment(uniform, 2), 3, 0.067);
  EXPECT_THAT(uniform, testing::Each(testing::FloatNear(0, 3)));
  EXPECT_THAT(draw("a", {Init::Kind::constant, 7}, 1), testing::Each(7));

  EXPECT_EQ(draw("a", {Init::Kind::normal, 2}, 1), normal);
  EXPECT_NE(draw("a", {Init::Kind::normal, 2}, 2), normal);
  EXPECT_NE(draw("b", {Init::Kind::normal, 2}, 1), normal);
}

}  // namespace
}  // namespace cairn::test
