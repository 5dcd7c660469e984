#include "engine/cpu/convolution.h"

#include <algorithm>
#include <vector>

#include <oneapi/dnnl/dnnl.h>

#include "engine/error.h"
#include "engine/reals.h"

namespace cairn {
namespace {

// Adds what one tap of the window gives for one output row.
void add_tap(const Convolution& c, Index n, Index row, Index r, Index s) {
  const Index C = c.in_channels;
  const Index K = c.out_channels;
  const Index pad = c.window / 2;
  const Index in_row = row * c.stride + r - pad;
  const Index first = ceil_div(std::max<Index>(pad - s, 0), c.stride);
  const Index run = std::min(c.out_width(), ceil_div(c.width + pad - s, c.stride)) - first;
  if (in_row < 0 || in_row >= c.height || run <= 0) return;
  float* x = static_cast<float*>(c.x) + ((n * c.height + in_row) * c.width + first * c.stride + s - pad) * C;
  float* w = static_cast<float*>(c.w) + (r * c.window + s) * C;
  float* y = static_cast<float*>(c.y) + ((n * c.out_height() + row) * c.out_width() + first) * K;
  const Index ldx = c.stride * C;
  const Index ldw = c.window * c.window * C;
  const dnnl_status_t status =
      c.pass == Convolution::Pass::forward         ? dnnl_sgemm('N', 'T', run, K, C, 1, x, ldx, w, ldw, 1, y, K)
      : c.pass == Convolution::Pass::data_gradient ? dnnl_sgemm('N', 'N', run, C, K, 1, y, K, w, ldw, 1, x, ldx)
                                                   : dnnl_sgemm('T', 'N', K, C, run, 1, y, K, x, ldx, 1, w, ldw);
  if (status != dnnl_success) throw DeviceError("oneDNN failed in a matrix product");
}

}  // namespace

void convolve(Convolution c) {
  if (c.count != nullptr) c.batch = std::clamp<Index>(*c.count, 0, c.batch);
  if (c.window == 1 && c.stride == 1) {
    c.width *= c.batch * c.height;
    c.batch = c.height = 1;
  }
  const auto reals = [&](void* data) { return Reals{static_cast<std::byte*>(data), c.dtype == DType::bf16}; };
  const Index sizes[] = {c.batch * c.out_height() * c.out_width() * c.out_channels,
                         c.batch * c.height * c.width * c.in_channels,
                         c.out_channels * c.window * c.window * c.in_channels};
  void** tensors[] = {&c.y, &c.x, &c.w};
  const int written = static_cast<int>(c.pass);
  const Reals result = reals(*tensors[written]);
  std::vector<float> wide[3];
  for (int t = 0; t < 3; ++t) {
    wide[t].resize(sizes[t]);
    for (Index i = 0; t != written && i < sizes[t]; ++i) wide[t][i] = reals(*tensors[t])[i];
    *tensors[t] = wide[t].data();
  }
  for (Index row = 0; row < c.batch * c.out_height(); ++row) {
    for (Index tap = 0; tap < c.window * c.window; ++tap) {
      add_tap(c, row / c.out_height(), row % c.out_height(), tap / c.window, tap % c.window);
    }
  }
  for (Index i = 0; i < sizes[written]; ++i) {
    float value = wide[written][i];
    if (c.bias) value += reals(c.bias)[i % c.out_channels];
    if (c.addend) value += reals(c.addend)[i];
    result.set(i, (c.relu && value <= 0) || (c.gate && reals(c.gate)[i] <= 0) ? 0 : value);
  }
}

}  // namespace cairn
