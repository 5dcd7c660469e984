#include "ops/harness/case.h"
#include "ops/nn/sum.h"

namespace cairn::selftest {
namespace {

void expect_sum(Trial& t, const Input& x) {
  t.expect({sum_rows(t.scope(), x)}, [&] { return Arrays{Array({x.axes.back()}, x.table().colwise().sum())}; });
}

const Case kSumRows("sum_rows", [](Trial& t) {
  const Index channels = t.channels();
  expect_sum(t,
             t.constant(t.either("maps") ? Axes{t.rows(3), 5, 13, channels} : Axes{t.rows(7), channels}, t.storage()));
});

// As many pixels as a real batch's finest level has.
const Case kSumManyRows("sum_many_rows", [](Trial& t) { expect_sum(t, t.constant({3, 300, 301, 1})); });

const Case kRepeatRows("repeat_rows", [](Trial& t) {
  const Input& x = t.variable({t.channels()});
  t.expect({repeat_rows(t.scope(), x, 4)}, [&] { return Arrays{Array({4, x.size()}, x.table().replicate(4, 1))}; });
});

}  // namespace
}  // namespace cairn::selftest
