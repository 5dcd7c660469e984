#pragma once

// A convolution and its gradients straight from the definition, in double precision.

#include <vector>

#include <Eigen/Core>

#include "engine/runtime/device.h"

namespace cairn::selftest {

// Laid out as in Convolution. The optional ones may be empty.
struct ConvolutionTensors {
  std::vector<double> x, w, y, bias, addend, gate;
};

// What the pass writes, for `c.batch` live images. Of `c`, only the pass, the sizes and `relu` are read.
inline std::vector<double> reference_convolution(const Convolution& c, const ConvolutionTensors& tensors) {
  using Pass = Convolution::Pass;
  using Vector = Eigen::VectorXd;
  using Matrix = Eigen::MatrixXd;
  const Index C = c.in_channels;
  const Index K = c.out_channels;
  const Index taps = c.kernel_size * c.kernel_size;
  const Index outputs = c.batch * c.out_height() * c.out_width();
  std::vector<double> result(c.pass == Pass::forward         ? outputs * K
                             : c.pass == Pass::data_gradient ? c.batch * c.height * c.width * C
                                                             : K * taps * C);
  for (Index output = 0; output < outputs; ++output) {
    const Index line = output / c.out_width();
    for (Index tap = 0; tap < taps; ++tap) {
      const Index row = line % c.out_height() * c.stride + tap / c.kernel_size - c.padding();
      const Index column = output % c.out_width() * c.stride + tap % c.kernel_size - c.padding();
      if (row < 0 || row >= c.height || column < 0 || column >= c.width) continue;
      const Index x = ((line / c.out_height() * c.height + row) * c.width + column) * C;
      // A tap's weights are a C x K matrix.
      const auto weights = [&](auto* all) { return Matrix::Map(all + tap * C, C, K, Eigen::OuterStride<>(taps * C)); };
      const auto in = [&](auto* all) { return Vector::Map(all + x, C); };
      const auto out = [&](auto* all) { return Vector::Map(all + output * K, K); };
      if (c.pass == Pass::forward) {
        out(result.data()).noalias() += weights(tensors.w.data()).transpose() * in(tensors.x.data());
      } else if (c.pass == Pass::data_gradient) {
        in(result.data()).noalias() += weights(tensors.w.data()) * out(tensors.y.data());
      } else {
        weights(result.data()).noalias() += in(tensors.x.data()) * out(tensors.y.data()).transpose();
      }
    }
  }
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (!tensors.bias.empty()) result[i] += tensors.bias[i % K];
    if (!tensors.addend.empty()) result[i] += tensors.addend[i];
    if ((c.relu && result[i] <= 0) || (!tensors.gate.empty() && tensors.gate[i] <= 0)) result[i] = 0;
  }
  return result;
}

}  // namespace cairn::selftest
