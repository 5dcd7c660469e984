#include "ops/detection/rows.h"
#include "ops/harness/case.h"

namespace cairn::selftest {

const Case kSelectRows("select_rows", [](Trial& t) {
  const Input& flags = t.indices(t.either("counted") ? Axes{t.rows(300)} : Axes{3, 700}, 2);
  const std::vector<Index> places = places_of(flags.flat(), 1);
  const Index capacity = std::max<Index>(std::ssize(places), 1) + t.choose("spare", {0, 9});
  t.expect({select_rows(t.scope(), flags, capacity)}, [&] { return Arrays{counted_list(capacity, places)}; });
});

const Case kSelectTooManyRows("select_too_many_rows", [](Trial& t) {
  const Input& flags = t.indices({300}, 2);
  std::vector<Index> places = places_of(flags.flat(), 1);
  places.resize(t.either("by one") ? places.size() - 1 : 3);
  const Index capacity = std::ssize(places);
  t.expect_fault(Check::count);
  t.expect({select_rows(t.scope(), flags, capacity)}, [&] { return Arrays{counted_list(capacity, places)}; });
});

const Case kGatherRows("gather_rows", [](Trial& t) {
  const Input& table = t.either("integers") ? t.integers({9}, 1 << 30) : t.constant({9, 2, t.channels()});
  const Input& rows = t.indices({t.rows(12)}, 9);
  t.expect({gather_rows(t.scope(), table, rows)}, [&] {
    Axes axes = table.axes;
    axes[0] = rows.axes[0];
    const Index width = table.size() / 9;
    return Arrays{exactly(tabulate(axes, [&](Index i) { return table[rows.integer(i / width) * width + i % width]; }))};
  });
});

}  // namespace cairn::selftest
