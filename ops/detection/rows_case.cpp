#include <algorithm>

#include "engine/graph/random.h"
#include "ops/detection/rois.h"
#include "ops/detection/rows.h"
#include "ops/detection/sampling.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {
namespace {

Array counted_list(Index capacity, const std::vector<Index>& values) {
  Array list({Axis(capacity, std::ssize(values))});
  list.values.assign(values.begin(), values.end());
  return list;
}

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
        std::vector<Index> found;
        for (Index i = 0; i < length; ++i) {
          if (labels(image, i) == label) found.push_back(i);
        }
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

std::vector<Index> places_of_ones(const Array& flags) {
  std::vector<Index> places;
  for (Index i = 0; i < flags.size(); ++i) {
    if (flags[i] == 1) places.push_back(i);
  }
  return places;
}

const Case kSelectRows("select_rows", [](Trial& t) {
  const Input& flags = t.indices(t.either("counted") ? Axes{t.rows(300)} : Axes{3, 700}, 2);
  const std::vector<Index> places = places_of_ones(flags);
  const Index capacity = std::max<Index>(std::ssize(places), 1) + t.choose("spare", {0, 9});
  t.expect({select_rows(t.scope(), flags, capacity)}, [&] { return Arrays{counted_list(capacity, places)}; });
});

const Case kSelectTooManyRows("select_too_many_rows", [](Trial& t) {
  const Input& flags = t.indices({300}, 2);
  std::vector<Index> places = places_of_ones(flags);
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
    Array y(axes);
    y.exact = true;
    const Index width = table.size() / 9;
    for (Index i = 0; i < y.size(); ++i) y[i] = table[rows.integer(i / width) * width + i % width];
    return Arrays{y};
  });
});

const Case kAppendTruth("append_truth", [](Trial& t) {
  constexpr Index kLength = 9;
  constexpr Index kTotal = kLength + TruthInputs::kObjects;
  const TruthInputs truth(t);
  const ListInputs lists(t, kLength);
  const BoxLists found = append_truth(t.scope(), lists, truth);
  t.expect({found.boxes, found.live}, [&] {
    Arrays out{Array({TruthInputs::kImages, kTotal, 4}), Array({TruthInputs::kImages, kTotal})};
    for (Index n = 0; n < TruthInputs::kImages; ++n) {
      for (Index i = 0; i < kLength + truth.counts.integer(n); ++i) {
        const Index object = n * TruthInputs::kObjects + i - kLength;
        set_box(out[0], n * kTotal + i, i < kLength ? lists.box(n, i) : box_at(truth.boxes, object));
        out[1](n, i) = i >= kLength || lists.is_live(n, i) ? 1 : 0;
      }
    }
    return out;
  });
});

const Case kTakeRois("take_rois", [](Trial& t) {
  constexpr Index kLength = 9;
  const ListInputs lists(t, kLength);
  const Input& rows = t.indices({t.rows(12)}, TruthInputs::kImages * kLength);
  const Rois found = take_rois(t.scope(), lists.boxes, rows, TruthInputs::kImages);
  t.expect({found.boxes, found.images}, [&] {
    Arrays out{Array({rows.axes[0], 4}), Array(rows.axes)};
    for (Index r = 0; r < rows.size(); ++r) {
      const Index image = rows.integer(r) / kLength;
      set_box(out[0], r, lists.box(image, rows.integer(r) % kLength));
      out[1][r] = static_cast<double>(image);
    }
    return out;
  });
});

const Case kRefineBoxes("refine_boxes", [](Trial& t) {
  const DeltaWeights weights{10, 5};
  const Index classes = t.choose("classes", {1, 3});
  const Axis rows = t.rows(40);
  Input& boxes = grid_boxes(t, {rows, 4});
  Input& images = roi_images(t, rows, 2);
  Input& deltas = t.constant({rows, 4 * classes}, DType::f32, 8);
  deltas.role = Role::finite;
  if (rows.live > 0) {
    set_box(boxes, 0, {20, 20, 20.25, 20.5});  // grows as far as a box may, and still fits the image
    set_box(deltas, 0, {1, -1, 25, 1000});
  }
  const Input& sizes = image_sizes(t);
  const RefinedBoxes found = refine_boxes(t.scope(), {boxes, images}, deltas, sizes, weights);
  t.expect({found.boxes, found.nonempty}, [&] {
    Arrays out{Array(deltas.axes), Array({rows})};
    for (Index i = 0; i < rows.live * classes; ++i) {
      const Index r = i / classes;
      set_box(out[0], i, clipped(moved_by(box_at(boxes, r), box_at(deltas, i), weights), sizes, images.integer(r)));
      out[1][r] = area_of(box_at(out[0], r * classes)) > 0 ? 1 : 0;
    }
    return out;
  });
});

}  // namespace
}  // namespace cairn::selftest
