#include "ops/harness/case.h"
#include "ops/nn/bilinear.h"

namespace cairn::selftest {
namespace {

// Channel c of x[n] between its pixels, whose centres are at whole numbers.
double interpolated(const Array& x, Index n, double row, double column, Index c) {
  const Index H = x.length(1);
  const Index W = x.length(2);
  const Eigen::MatrixXd plane = x.table().col(c).segment(n * H * W, H * W).reshaped(W, H);
  return tent(column, W).dot(plane * tent(row, H));
}

Array twice_as_large(const Array& x) {
  const auto coarse = [](Index fine) { return static_cast<double>(fine) / 2 - 0.25; };
  return tabulate_map({x.axes[0], 2 * x.length(1), 2 * x.length(2), x.length(3)},
                      [&](Index n, Index h, Index w, Index c) { return interpolated(x, n, coarse(h), coarse(w), c); });
}

const Case kUpsampleBilinear("upsample_bilinear", [](Trial& t) {
  const Input& x = t.variable({t.rows(2), t.choose("height", {1, 3}), 2, t.channels()}, t.storage());
  t.expect({upsample_bilinear(t.scope(), x)}, [&] { return Arrays{twice_as_large(x)}; });
});

const Case kSampleUpsampled("sample_upsampled", [](Trial& t) {
  constexpr Index kChannels = 3;
  constexpr Index kPlaces = 9;
  const Axis rows = t.rows(4);
  const Input& x = t.variable({rows, 3, 4, kChannels});
  const Input& places = t.finite({rows, kPlaces, 2}, [&] { return t.uniform(-1, 8); });
  const Input* picks = t.either("picks") ? &t.indices({rows, kPlaces}, kChannels + 1) : nullptr;
  t.expect({sample_upsampled(t.scope(), x, places, picks ? picks->tensor : Tensor{})}, [&] {
    const Array fine = twice_as_large(x);
    return Arrays{tabulate(picks ? Axes{rows, kPlaces} : Axes{rows, kPlaces, kChannels}, [&](Index at) {
      const Index place = picks ? at : at / kChannels;
      const Index c = picks ? picks->integer(at) : at % kChannels;
      return c < kChannels ? interpolated(fine, place / kPlaces, places[2 * place + 1], places[2 * place], c) : 0;
    })};
  });
});

}  // namespace
}  // namespace cairn::selftest
