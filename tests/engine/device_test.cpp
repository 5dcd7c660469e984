#include "engine/runtime/device.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "engine/cuda/diagnosis.h"
#include "engine/graph/floats.h"
#include "engine/io/error.h"
#include "ops/harness/convolution_reference.h"

namespace cairn {
namespace {

using ConvolutionPass = Convolution::Pass;

constexpr ConvolutionPass kConvolutionPasses[] = {ConvolutionPass::forward, ConvolutionPass::data_gradient,
                                                  ConvolutionPass::weight_gradient};

struct Layer {
  Index batch, height, width, in_channels, out_channels, kernel_size, stride;
};

enum EpilogueBits { with_bias = 1, with_addend = 2, with_relu_or_gate = 4, with_all = 7 };

// One pass of a layer on random tensors. Each is followed by NaNs, to show a read or a write past its end.
class ConvolutionTrial {
 public:
  ConvolutionTrial(Device& device, const Layer& layer, ConvolutionPass pass, DType dtype, int epilogue)
      : device_(device), c_{pass,
                            layer.batch,
                            layer.height,
                            layer.width,
                            layer.in_channels,
                            layer.out_channels,
                            layer.kernel_size,
                            layer.stride,
                            dtype} {
    const bool forward = pass == ConvolutionPass::forward;
    tensors.x = random(c_.batch * c_.height * c_.width * c_.in_channels);
    tensors.w = random(c_.out_channels * c_.kernel_size * c_.kernel_size * c_.in_channels);
    tensors.y = random(c_.batch * c_.out_height() * c_.out_width() * c_.out_channels);
    std::fill(result().begin(), result().end(), NAN);
    if (pass == ConvolutionPass::weight_gradient) return;
    if (epilogue & with_bias && forward) tensors.bias = random(c_.out_channels);
    if (epilogue & with_addend) tensors.addend = random(result().size());
    if (epilogue & with_relu_or_gate && !forward) tensors.gate = random(result().size());
    c_.relu = epilogue & with_relu_or_gate && forward;
  }

  // What the device writes for the live rows.
  std::vector<double> run(std::optional<std::int32_t> count = {}) {
    Convolution bound = c_;
    const Index live = live_rows(count);
    const auto put_rows = [&](std::vector<double> values) {
      const Index row = values.size() / c_.batch;
      std::fill(values.begin() + live * row, values.end(), NAN);
      return put(values);
    };
    bound.x = c_.pass == ConvolutionPass::data_gradient ? put(tensors.x) : put_rows(tensors.x);
    bound.y = c_.pass == ConvolutionPass::forward ? put(tensors.y) : put_rows(tensors.y);
    bound.w = put(tensors.w);
    bound.bias = put(tensors.bias);
    bound.addend = put_rows(tensors.addend);
    bound.gate = put_rows(tensors.gate);
    const Buffer counter = device_.allocate(sizeof(std::int32_t));
    if (count) bound.count = reinterpret_cast<std::int32_t*>(counter.get());
    const Command command = device_.bind(bound);
    if (count) device_.upload(counter.get(), &*count, sizeof *count);
    command();

    const bool weights = c_.pass == ConvolutionPass::weight_gradient;
    std::vector<double> written = get(weights ? bound.w : c_.pass == ConvolutionPass::forward ? bound.y : bound.x);
    EXPECT_TRUE(std::all_of(written.begin() + result().size(), written.end(), [](double v) { return std::isnan(v); }));
    written.resize(weights ? result().size() : result().size() / c_.batch * live);
    buffers_.clear();
    return written;
  }

  void check(std::optional<std::int32_t> count = {}) {
    SCOPED_TRACE(fmt::format("pass {} of {} [{}, {}, {}, {}] -> {}, kernel size {}, stride {}, count {}",
                             static_cast<int>(c_.pass), name_of(c_.dtype), c_.batch, c_.height, c_.width,
                             c_.in_channels, c_.out_channels, c_.kernel_size, c_.stride, count.value_or(c_.batch)));
    Convolution live = c_;
    live.batch = live_rows(count);
    const std::vector<double> expected = selftest::reference_convolution(live, tensors);
    const std::vector<double> actual = run(count);
    ASSERT_EQ(actual.size(), expected.size());
    // Sums err in proportion to the typical result. A GPU may round bf16 before the epilogue. TF32 would err by 3e-4.
    const double typical = std::sqrt(std::inner_product(expected.begin(), expected.end(), expected.begin(), 0.0) /
                                     std::max<double>(expected.size(), 1));
    const bool is_bf16 = c_.dtype == DType::bf16;
    const double of_typical = device_.target() == Target::cuda && is_bf16 ? 2e-2 : 3e-5;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      ASSERT_NEAR(actual[i], expected[i], of_typical * typical + (is_bf16 ? std::abs(expected[i]) / 256 : 0)) << i;
    }
  }

  selftest::ConvolutionTensors tensors;

 private:
  static constexpr Index kGuard = 4096;

  Index live_rows(std::optional<std::int32_t> count) const {
    return std::clamp<Index>(count.value_or(c_.batch), 0, c_.batch);
  }

  std::vector<double>& result() {
    return c_.pass == ConvolutionPass::forward         ? tensors.y
           : c_.pass == ConvolutionPass::data_gradient ? tensors.x
                                                       : tensors.w;
  }

  Floats floats(std::vector<std::byte>& bytes) const { return {bytes.data(), c_.dtype == DType::bf16}; }

  // Exact in the dtype. Some are zero, at which a gate is shut.
  std::vector<double> random(Index size) {
    std::vector<double> values(size);
    for (double& value : values) {
      const float drawn = generator_() % 16 == 0 ? 0 : std::uniform_real_distribution<float>(-1, 1)(generator_);
      value = c_.dtype == DType::bf16 ? from_bf16(to_bf16(drawn)) : drawn;
    }
    return values;
  }

  void* put(const std::vector<double>& values) {
    if (values.empty()) return nullptr;
    std::vector<std::byte> bytes((values.size() + kGuard) * size_of(c_.dtype), std::byte{0xFF});
    for (std::size_t i = 0; i < values.size(); ++i) floats(bytes).set(i, values[i]);
    buffers_.push_back(device_.allocate(bytes.size()));
    device_.upload(buffers_.back().get(), bytes.data(), bytes.size());
    return buffers_.back().get();
  }

  std::vector<double> get(const void* from) {
    std::vector<double> values(result().size() + kGuard);
    std::vector<std::byte> bytes(values.size() * size_of(c_.dtype));
    device_.download(bytes.data(), from, bytes.size());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = floats(bytes)[i];
    return values;
  }

  Device& device_;
  Convolution c_;
  std::minstd_rand generator_{7};
  std::vector<Buffer> buffers_;
};

class EveryDevice : public testing::TestWithParam<DeviceOptions> {
 protected:
  void SetUp() override {
    if (GetParam().choice == DeviceChoice::cuda && !cuda_card_present()) GTEST_SKIP() << "there is no GPU";
    device = open_device(GetParam());
  }

  template <class Body>
  void for_each_trial(const std::vector<Layer>& layers, int epilogue, Body body) {
    for (const Layer& layer : layers) {
      for (const ConvolutionPass pass : kConvolutionPasses) {
        for (const DType dtype : {DType::f32, DType::bf16}) {
          ConvolutionTrial trial(*device, layer, pass, dtype, epilogue);
          body(trial);
        }
      }
    }
  }

  void check(const std::vector<Layer>& layers, int epilogue = with_all) {
    for_each_trial(layers, epilogue, [](ConvolutionTrial& trial) { trial.check(); });
  }

  std::unique_ptr<Device> device;
};

// A matrix product, a direct convolution and one for Winograd.
const std::vector<Layer> kOneOfEachKind = {{9, 3, 5, 24, 32, 1, 1}, {9, 5, 4, 8, 16, 3, 2}, {9, 14, 14, 16, 32, 3, 1}};

TEST_P(EveryDevice, MultipliesMatrices) {
  check({{1, 1, 1, 1, 1, 1, 1},
         {2, 23, 31, 64, 3, 1, 1},
         {2, 23, 31, 32, 12, 1, 1},
         {37, 1, 1, 1024, 81, 1, 1},
         {1, 27, 29, 40, 328, 1, 1},
         {1, 27, 29, 272, 48, 1, 1},
         {5, 1, 1, 530, 2100, 1, 1},
         {13, 1, 1, 12544, 80, 1, 1}});
}

TEST_P(EveryDevice, ConvolvesWithStrides) {
  check({{2, 37, 46, 3, 64, 7, 2},
         {1, 32, 21, 3, 64, 7, 2},
         {2, 13, 18, 64, 80, 3, 2},
         {2, 13, 18, 64, 80, 1, 2},
         {3, 1, 1, 16, 16, 3, 2},
         {1, 11, 7, 5, 6, 5, 3}});
}

TEST_P(EveryDevice, ConvolvesThreeByThree) {
  check({{2, 41, 38, 32, 16, 3, 1},
         {1, 21, 23, 48, 80, 3, 1},
         {1, 19, 22, 16, 272, 3, 1},
         {1, 19, 22, 272, 16, 3, 1},
         {1, 3, 450, 16, 16, 3, 1},
         {1, 9, 10, 528, 144, 3, 1},
         {1, 9, 10, 7, 9, 3, 1},
         {2, 2, 3, 64, 64, 3, 1}});
}

TEST_P(EveryDevice, ConvolvesRandomShapes) {
  std::minstd_rand generator(11);
  const auto up_to = [&](Index most) { return static_cast<Index>(generator() % most) + 1; };
  const auto channels = [&] { return up_to(3) == 1 ? up_to(20) : 16 * up_to(2); };
  for (int i = 0; i < 40; ++i) {
    check({{up_to(3), up_to(20), up_to(20), channels(), channels(), i % 2 == 0 ? 3 : 2 * up_to(3) - 1, up_to(2)}},
          i % 8);
  }
}

TEST_P(EveryDevice, AppliesEveryEpilogue) {
  for (int epilogue = 0; epilogue <= with_all; ++epilogue) check(kOneOfEachKind, epilogue);
}

TEST_P(EveryDevice, ConvolvesOnlyLiveRows) {
  for_each_trial(kOneOfEachKind, with_all, [](ConvolutionTrial& trial) {
    for (const std::int32_t count : {9, 0, 1, 5, -3, 1000}) trial.check(count);
  });
}

TEST_P(EveryDevice, ReluPassesNanOn) {
  for (const Layer& layer : kOneOfEachKind) {
    for (const DType dtype : {DType::f32, DType::bf16}) {
      ConvolutionTrial trial(*device, layer, ConvolutionPass::forward, dtype, with_all);
      trial.tensors.x.front() = NAN;
      const std::vector<double> y = trial.run();
      for (Index k = 0; k < layer.out_channels; ++k) EXPECT_TRUE(std::isnan(y[k]));
      EXPECT_TRUE(std::isfinite(y.back()));
    }
  }
}

TEST_P(EveryDevice, ConvolvesToTheSameBitsEveryTime) {
  for_each_trial({{2, 30, 30, 64, 64, 3, 1}, {2, 30, 30, 64, 320, 1, 1}}, with_all, [&](ConvolutionTrial& trial) {
    const std::vector<double> first = trial.run();
    check({{1, 9, 9, 16, 16, 3, 2}});  // leaves other values in the workspace
    EXPECT_TRUE(trial.run() == first);
  });
}

TEST_P(EveryDevice, AllocatesAlignedZeros) {
  const Buffer buffer = device->allocate(1000);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(buffer.get()) % kAlignment, 0);
  std::vector<char> bytes(1000, 1);
  device->download(bytes.data(), buffer.get(), bytes.size());
  EXPECT_EQ(bytes, std::vector<char>(1000, 0));
  EXPECT_THROW(device->allocate(std::size_t{1} << 60), InputError);
}

INSTANTIATE_TEST_SUITE_P(Devices, EveryDevice,
                         testing::Values(DeviceOptions{DeviceChoice::cpu, 1}, DeviceOptions{DeviceChoice::cpu, 2},
                                         DeviceOptions{DeviceChoice::cpu, 9}, DeviceOptions{DeviceChoice::cuda, 1}),
                         [](const testing::TestParamInfo<DeviceOptions>& info) {
                           return info.param.choice == DeviceChoice::cuda ? std::string("Cuda")
                                                                          : fmt::format("Cpu{}", info.param.threads);
                         });

}  // namespace
}  // namespace cairn
