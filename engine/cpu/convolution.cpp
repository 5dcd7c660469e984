#include "engine/cpu/convolution.h"

#include <algorithm>

#include <oneapi/dnnl/dnnl.h>

#include "engine/error.h"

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
  float* x = c.x + ((n * c.height + in_row) * c.width + first * c.stride + s - pad) * C;
  float* w = c.w + (r * c.window + s) * C;
  float* y = c.y + ((n * c.out_height() + row) * c.out_width() + first) * K;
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
  const Index outputs = c.batch * c.out_height() * c.out_width() * c.out_channels;
  const bool forward = c.pass == Convolution::Pass::forward;
  if (forward) {
    for (Index i = 0; i < outputs; ++i)
      c.y[i] = (c.bias ? c.bias[i % c.out_channels] : 0) + (c.addend ? c.addend[i] : 0);
  } else if (c.pass == Convolution::Pass::data_gradient) {
    std::fill_n(c.x, c.batch * c.height * c.width * c.in_channels, 0.F);
  } else {
    std::fill_n(c.w, c.out_channels * c.window * c.window * c.in_channels, 0.F);
  }
  for (Index row = 0; row < c.batch * c.out_height(); ++row) {
    for (Index tap = 0; tap < c.window * c.window; ++tap) {
      add_tap(c, row / c.out_height(), row % c.out_height(), tap / c.window, tap % c.window);
    }
  }
  if (forward && c.relu) std::transform(c.y, c.y + outputs, c.y, [](float y) { return y <= 0 ? 0 : y; });
}

}  // namespace cairn
