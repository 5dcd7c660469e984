#include "ops/harness/case.h"
#include "ops/nn/overlap.h"

namespace cairn::selftest {

const Case kOverlapBlocks("overlap_blocks", [](Trial& t) {
  const Index channels = t.channels();
  const Input& x = t.variable({t.rows(2), 2, 3, 4, 4, channels}, t.storage());
  const Input& bias = t.variable({channels});
  t.expect({overlap_blocks(t.scope(), x, bias)}, [&] {
    Array y = tabulate({x.axes[0], 4, 6, channels}, [&](Index at) { return bias[at % channels]; });
    for (Index at = 0; at < x.size(); ++at) {
      const Index cell = at / channels % 16;
      const Index pixel = at / channels / 16;
      const Index row = 2 * (pixel / 3 % 2) + cell / 4 - 1;
      const Index column = 2 * (pixel % 3) + cell % 4 - 1;
      if (row >= 0 && row < 4 && column >= 0 && column < 6) y(pixel / 6, row, column, at % channels) += x[at];
    }
    return Arrays{y};
  });
});

}  // namespace cairn::selftest
