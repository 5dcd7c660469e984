#include "engine/graph/random.h"
#include "ops/detection/sampling.h"
#include "ops/harness/case.h"

namespace cairn::selftest {

const Case kSampleRows("sample_rows", [](Trial& t) {
  const Index length = t.choose("length", {300, 20});
  const SampleOptions options{32, t.either("half") ? 0.5 : 0.25};
  // The images have plenty of both kinds, few positives, few negatives, and neither.
  Input& labels = t.integers({4, length}, 3);
  const Index used = t.live(length);
  for (Index i = 0; i < labels.size(); ++i) {
    const Index image = i / length;
    const bool rare = (image == 1 && labels[i] == 2) || (image == 2 && labels[i] == 1);
    labels[i] = image == 3 || i % length >= used || (rare && t.below(20) > 0) ? -1 : labels[i] - 1;
  }
  const Input& random_key = t.integers({3}, 1000);
  t.expect({sample_rows(t.scope() / "draw", labels, random_key, options)}, [&] {
    std::vector<Index> rows;
    for (Index image = 0; image < 4; ++image) {
      const auto word = [&](Index at) { return static_cast<std::uint32_t>(random_key[at]); };
      const Random random{word(0), random_purpose("op.draw"), word(1), word(2) + static_cast<std::uint32_t>(image)};
      const auto take = [&](double label, Index most) {
        std::vector<Index> found = places_of(labels.table().row(image), label);
        std::ranges::sort(found, {}, [&](Index i) { return random.word(i); });
        found.resize(std::min(most, std::ssize(found)));
        for (const Index i : found) rows.push_back(image * length + i);
        return std::ssize(found);
      };
      take(0, options.samples - take(1, options.most_positives()));
    }
    return Arrays{counted_list(4 * std::min(options.samples, length), rows)};
  });
});

}  // namespace cairn::selftest
