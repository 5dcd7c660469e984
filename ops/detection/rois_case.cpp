#include "ops/detection/rois.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {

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
      set_box(out[0], i, moved_by(box_at(boxes, r), box_at(deltas, i), weights, sizes, images.integer(r)));
      out[1][r] = area_of(box_at(out[0], r * classes)) > 0 ? 1 : 0;
    }
    return out;
  });
});

}  // namespace cairn::selftest
