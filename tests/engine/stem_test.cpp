// What a GPU does for the stem, with the same kernel on the CPU and the reference in place of cuDNN.

#include <random>

#include <gmock/gmock.h>

#include "engine/runtime/binder.h"
#include "engine/runtime/stem_kernels.h"
#include "ops/harness/convolution_reference.h"

namespace cairn {
namespace {

TEST(StemCells, GiveTheSameConvolution) {
  const auto device = open_device({DeviceChoice::cpu, 1});
  std::vector<Buffer> buffers;
  const auto allocate = [&](Index size) {
    return reinterpret_cast<float*>(buffers.emplace_back(device->allocate(size * sizeof(float))).get());
  };
  std::minstd_rand random(1);
  const auto integers = [&](Index size, void*& address) {
    const std::span values(allocate(size), size);
    for (float& value : values) value = static_cast<float>(random() % 9) - 4;
    address = values.data();
    return std::vector<double>(values.begin(), values.end());
  };

  for (const auto& [height, width] : {std::pair<Index, Index>{12, 16}, {9, 11}, {1, 2}}) {
    Convolution stem{Convolution::Pass::forward, 2, height, width, 3, 5, 7, 2};
    ASSERT_TRUE(MakeCells::suits(stem));
    const selftest::ConvolutionTensors given{.x = integers(2 * height * width * 3, stem.x),
                                             .w = integers(5 * 7 * 7 * 3, stem.w)};
    std::array makers{MakeCells::of_images(stem), MakeCells::of_filters(stem)};
    std::vector<std::vector<double>> cells;
    for (MakeCells& make : makers) {
      const Index size = make.work().items() * MakeCells::kChannels;
      make.cells = stem.floats(allocate(size));
      bind_kernel(*device, make.work(), make)();
      cells.emplace_back(make.cells.f32(), make.cells.f32() + size);
    }
    const Convolution folded = MakeCells::convolution(stem, makers[0], makers[1]);
    EXPECT_EQ(selftest::reference_convolution(folded, {.x = cells[0], .w = cells[1]}),
              selftest::reference_convolution(stem, given));
  }
}

}  // namespace
}  // namespace cairn
