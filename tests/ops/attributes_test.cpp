#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/graph/autodiff.h"
#include "engine/graph/passes.h"
#include "engine/runtime/inspect.h"
#include "ops/detection/anchors.h"
#include "ops/detection/nms.h"
#include "ops/detection/roi_align.h"
#include "ops/nn/conv.h"
#include "ops/nn/group_norm.h"
#include "ops/nn/image.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/pool.h"

namespace cairn {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::VariantWith;

class NodeAttributes : public testing::Test {
 protected:
  Tensor input(Shape shape, DType dtype = DType::f32) { return graph_.input(dtype, std::move(shape)); }

  // As in "conv: stride=2", for each node.
  std::vector<std::string> reports() const {
    std::vector<std::string> lines;
    lines.reserve(graph_.nodes.size());
    for (const Node& node : graph_.nodes) lines.push_back(report_on(node).op + ": " + report_on(node).attributes);
    return lines;
  }

  Graph graph_;
  Scope root_{graph_};
};

TEST_F(NodeAttributes, AnOpsOwnGradientNodesRepeatThem) {
  const Tensor x = input({1, 8, 8, 4});
  const Tensor weight = input({4, 5, 5, 4});
  const Tensor bias = input({4});
  const Tensor normal = group_norm(root_, conv(root_, x, weight, bias, 2), input({4}), input({4}), 2);
  const Tensor y = max_pool(root_, normal, 3, 1);
  const Backward backward(graph_, {{y, input(y.shape)}}, {x, weight, bias}, add);
  EXPECT_THAT(reports(),
              ElementsAre("conv: kernel_size=5, stride=2, padding=2", "group_norm: groups=2, eps=1e-05",
                          "max_pool: kernel_size=3, stride=1, padding=1",
                          "max_pool_grad: kernel_size=3, stride=1, padding=1", "group_norm_grad: groups=2, eps=1e-05",
                          "sum_rows: ", "conv_weight_grad: kernel_size=5, stride=2, padding=2",
                          "conv_data_grad: kernel_size=5, stride=2, padding=2"));
}

TEST_F(NodeAttributes, SurviveFusion) {
  const Tensor y = relu(root_, conv(root_, input({1, 8, 8, 4}), input({4, 3, 3, 4}), {}));
  graph_.keep(linear(root_, y, input({2, 4}), {}));
  optimize(graph_);
  EXPECT_THAT(reports(), ElementsAre("conv: kernel_size=3, stride=1, padding=1", "linear: "));
}

TEST_F(NodeAttributes, KeepTheirTypesAndExactValues) {
  const Pyramid pyramid{input({1, 8, 6, 4}), input({1, 4, 3, 4})};
  nms(root_, {input({1, 2, 9, 4}), input({1, 2, 9}), input({1, 2}, DType::i32)}, {0.7F, 5, true});
  make_anchors(root_, pyramid, {32, 64}, {1.0 / 3});
  roi_align(root_, pyramid, {input({3, 4}), input({3}, DType::i32)}, {14, 0.5F});
  normalize_image(root_, input({1, 2, 2, 3}, DType::u8), input({1, 2}), {{1, 2, 3}, {4, 5, 6.5}}, DType::f32);

  const auto holds = []<class T>(const T& value) { return Field(&Attribute::value, VariantWith<T>(value)); };
  EXPECT_THAT(graph_.nodes[0].attributes, ElementsAre(holds(double{0.7F}), holds(Index{5}), holds(true)));
  EXPECT_THAT(graph_.nodes[1].attributes.at(1), holds(std::vector{1.0 / 3}));
  EXPECT_THAT(reports(),
              ElementsAre("nms: iou=0.7, limit=5, drop_empty=true",
                          "make_anchors: sizes=[32 64], aspect_ratios=[0.333333], heights=[8 4], widths=[6 3]",
                          "roi_align: bins=14, legacy=false, gradient_scale=0.5",
                          "normalize_image: mean=[1 2 3], std=[4 5 6.5]"));
}

}  // namespace
}  // namespace cairn
