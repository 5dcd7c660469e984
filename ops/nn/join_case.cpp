#include "ops/harness/case.h"
#include "ops/nn/join.h"

namespace cairn::selftest {

const Case kJoinRows("join_rows", [](Trial& t) {
  const Input& a = t.constant({2, 5});
  const Input& b = t.constant({3, 5});
  t.expect({join_rows(t.scope(), a, b, 8, t.storage())}, [&] {
    Array y({8, 5});
    std::ranges::copy(b.values, std::ranges::copy(a.values, y.values.begin()).out);
    return Arrays{y};
  });
});

}  // namespace cairn::selftest
