// Offsets past 2^32 elements. The last image of a vast batch must get the bits that it gets alone. Only its work items
// run, so only its pages are touched.

#include <random>

#include <gmock/gmock.h>

#include "engine/graph/autodiff.h"
#include "engine/runtime/program.h"
#include "ops/detection/roi_align.h"
#include "ops/nn/group_norm.h"
#include "ops/nn/image.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/pool.h"
#include "ops/nn/upsample.h"
#include "tests/support/sparse_cpu.h"

namespace cairn {
namespace {

constexpr Index kSide = 32;
constexpr Index kChannels = 64;
// Even a pooled map, of a quarter the size, has more than 2^31 elements. A prime divides no other launch.
constexpr Index kVastBatch = 131101;

class LastImageCpu final : public test::SparseCpu {
 public:
  explicit LastImageCpu(Index images) : images_(images) {}

  void launch(const Work& work, Index, const Body& body) override {
    const Index items = work.items();
    body({items % images_ == 0 ? items - items / images_ : 0, items, 0, work.channels});
  }

 private:
  Index images_;
};

// Builds an op on a batch, with random values in the last image of each input.
class LastImage {
 public:
  explicit LastImage(Index images) : images_(images) {}

  Scope scope() { return {graph_, "op"}; }
  Index images() const { return images_; }

  template <class T>
  Tensor given(DType dtype, const Shape& shape, const std::vector<T>& last) {
    const auto bytes = std::as_bytes(std::span(last));
    return inputs_.emplace_back(graph_.input(dtype, shape), std::vector(bytes.begin(), bytes.end())).first;
  }
  Tensor random(const Shape& shape) {
    std::vector<float> values(element_count(shape) / (shape[0] == images_ ? images_ : 1));
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random_);
    return given(DType::f32, shape, values);
  }
  Tensor map() { return variables_.emplace_back(random({images_, kSide, kSide, kChannels})); }
  Tensor counted(Tensor tensor) {
    if (!count_) count_ = given<std::int32_t>(DType::i32, {1}, {static_cast<std::int32_t>(tensor[0])});
    tensor.count = count_.value;
    return tensor;
  }

  // The bytes of the result, and of each map's gradient.
  std::vector<std::string> run(const Tensor& result) {
    std::vector<Tensor> results{result};
    if (!variables_.empty()) {
      Tensor seed = random(result.shape);
      seed.count = result.count;
      const Backward back(graph_, {{result, seed}}, variables_, add);
      for (const Tensor& variable : variables_) results.push_back(back.of(variable));
    }
    for (const Tensor& tensor : results) graph_.keep(tensor);

    LastImageCpu device(images_);
    const Plan plan = plan_memory({&graph_});
    Store store(device, plan.bytes);
    Program program(graph_, plan, store);
    const auto end_of = [&](const Tensor& tensor) { return program.address(tensor.value) + tensor.bytes(); };
    for (const auto& [tensor, bytes] : inputs_)
      device.upload(end_of(tensor) - bytes.size(), bytes.data(), bytes.size());
    program.run();
    EXPECT_FALSE(store.fault());

    std::vector<std::string> found;
    for (const Tensor& tensor : results) {
      std::string& bytes = found.emplace_back(tensor.bytes() / (tensor[0] == images_ ? images_ : 1), '\0');
      device.download(bytes.data(), end_of(tensor) - bytes.size(), bytes.size());
      EXPECT_NE(bytes.find_first_not_of('\0'), std::string::npos);
    }
    return found;
  }

 private:
  Index images_;
  Graph graph_;
  std::mt19937 random_;
  std::vector<std::pair<Tensor, std::vector<std::byte>>> inputs_;
  std::vector<Tensor> variables_;
  Tensor count_;
};

void expect_same_when_vast(Tensor (*build)(LastImage&)) {
  LastImage alone(1);
  LastImage vast(kVastBatch);
  EXPECT_TRUE(vast.run(build(vast)) == alone.run(build(alone)));
}

TEST(LargeTensors, Pointwise) {
  expect_same_when_vast([](LastImage& t) {
    const Tensor x = t.map();
    const Tensor halves = cast(t.scope() / "halves", add(t.scope() / "add", x, t.map()), DType::bf16);
    return cast(t.scope() / "widen", relu(t.scope(), halves), DType::f32);
  });
}

TEST(LargeTensors, MaxPool) {
  expect_same_when_vast([](LastImage& t) { return max_pool(t.scope(), t.map(), 3, 2); });
}

TEST(LargeTensors, Upsample) {
  expect_same_when_vast([](LastImage& t) { return upsample(t.scope(), t.map()); });
}

TEST(LargeTensors, GroupNorm) {
  expect_same_when_vast([](LastImage& t) {
    const Tensor x = t.random({t.images(), kSide, kSide, kChannels});
    const Tensor weight = t.random({kChannels});
    return group_norm(t.scope(), x, weight, weight, 4);
  });
}

TEST(LargeTensors, NormalizeImage) {
  expect_same_when_vast([](LastImage& t) {
    const Tensor pixels = t.given(DType::u8, {t.images(), 128, 128, 3}, std::vector<std::uint8_t>(128 * 128 * 3, 9));
    return normalize_image(t.scope(), pixels, t.given<float>(DType::f32, {t.images(), 2}, {100, 90}), {}, DType::f32);
  });
}

TEST(LargeTensors, RoiAlign) {
  expect_same_when_vast([](LastImage& t) {
    const auto last = static_cast<std::int32_t>(t.images() - 1);
    const Rois rois{t.counted(t.given<float>(DType::f32, {2, 4}, {3, 5, 60, 70, 40, 30, 120, 127})),
                    t.counted(t.given<std::int32_t>(DType::i32, {2}, {last, last}))};
    return roi_align(t.scope(), {t.map()}, rois, {});
  });
}

}  // namespace
}  // namespace cairn
