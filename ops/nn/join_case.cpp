#include "ops/harness/case.h"
#include "ops/nn/join.h"

namespace cairn::selftest {

const Case kJoinRows("join_rows", [](Trial& t) {
  const Input& a = t.constant({2, 5});
  const Input& b = t.constant({3, 5});
  t.expect({join_rows(t.scope(), a, b, 8, t.storage())},
           [&] { return Arrays{Array({8, 5}, (Table(8, 5) << a.table(), b.table(), Table::Zero(3, 5)).finished())}; });
});

}  // namespace cairn::selftest
