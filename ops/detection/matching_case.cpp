#include "ops/detection/matching.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {
namespace {

// The object of an image that a box overlaps most, as a place in the truth, and that IoU.
std::pair<Index, float> best_object(const TruthInputs& truth, Index image, const Corners& box) {
  const Index first = image * TruthInputs::kObjects;
  std::pair<Index, float> best{first, 0};
  for (Index object = first; object < first + truth.counts.integer(image); ++object) {
    const float iou = iou_of(box, box_at(truth.boxes, object));
    if (iou > best.second) best = {object, iou};
  }
  return best;
}

const Case kLabelBoxes("label_boxes", [](Trial& t) {
  const LabelOptions options = t.either("anchors") ? LabelOptions{0.25F, 0.75F, true} : LabelOptions{};
  const Index length = t.choose("length", {40, 1100});
  const TruthInputs truth(t);
  const ListInputs lists(t, length);
  t.expect({label_boxes(t.scope(), lists, truth, options)}, [&] {
    Array labels({TruthInputs::kImages, length});
    for (Index n = 0; n < labels.rows(); ++n) {
      const Array ious = tabulate({length, TruthInputs::kObjects}, [&](Index at) {
        const auto [i, object] = std::div(at, TruthInputs::kObjects);
        const bool counts = lists.is_live(n, i) && object < truth.counts.integer(n);
        return counts ? iou_of(lists.box(n, i), box_at(truth.boxes, n * TruthInputs::kObjects + object)) : 0;
      });
      const Eigen::Array<double, 1, Eigen::Dynamic> peaks = ious.table().colwise().maxCoeff();
      for (Index i = 0; i < length; ++i) {
        const auto own = ious.table().row(i);
        const bool positive =
            own.maxCoeff() >= options.positive_from || (options.keep_best && (own == peaks && own > 0).any());
        labels(n, i) = !lists.is_live(n, i) ? -1 : positive ? 1 : own.maxCoeff() < options.negative_below ? 0 : -1;
      }
    }
    return Arrays{labels};
  });
});

// The inverse of moved_by().
Corners deltas_between(const Corners& from, const Corners& to, DeltaWeights weights) {
  const Planar centre = into_box(from, out_of_box(to, {0.5, 0.5}));
  return joined(weights.centre * (centre - 0.5), weights.size * (sides_of(to) / sides_of(from)).log());
}

const Case kMatchRois("match_rois", [](Trial& t) {
  const MatchOptions options{t.either("any overlap") ? 0 : 0.5F, TruthInputs::kClasses, {10, 5}};
  const TruthInputs truth(t);
  const Axis rows = t.rows(200);
  Input& boxes = grid_boxes(t, {rows, 4});
  if (rows.live > 0) set_box(boxes, 1, {8, 8, 8, 24});  // empty
  Input& images = roi_images(t, rows, TruthInputs::kImages);
  const bool labelled = t.either("labelled");
  const Targets found = match_rois(t.scope(), {boxes, images},
                                   {truth.boxes, labelled ? truth.labels.tensor : Tensor{}, truth.counts}, options);
  t.expect({found.foreground, found.labels, found.objects, found.deltas}, [&] {
    Arrays out{Array({rows}), Array({rows}), Array({rows}), Array({rows, 4})};
    for (Index r = 0; r < rows.live; ++r) {
      const auto [object, iou] = best_object(truth, images.integer(r), box_at(boxes, r));
      const bool foreground = iou > 0 && iou >= options.iou;
      out[0][r] = foreground ? 1 : 0;
      out[1][r] = !foreground ? TruthInputs::kClasses : labelled ? truth.labels[object] : 0;
      out[2][r] = static_cast<double>(object);
      if (iou > 0) set_box(out[3], r, deltas_between(box_at(boxes, r), box_at(truth.boxes, object), options.weights));
    }
    return out;
  });
});

}  // namespace
}  // namespace cairn::selftest
