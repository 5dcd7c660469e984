#include "ops/detection/candidates.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {
namespace {

// The boxes, scores and counts of Candidates, from each image's and group's list.
Arrays rank_groups(Index images, Index groups, Index length,
                   const std::function<std::vector<Scored>(Index, Index)>& list_of) {
  Arrays out{Array({images, groups, length, 4}), exactly(Array({images, groups, length})), Array({images, groups})};
  for (Index g = 0; g < images * groups; ++g) {
    std::vector<Scored> list = list_of(g / groups, g % groups);
    keep_best(list, length);
    for (Index i = 0; i < std::ssize(list); ++i) {
      set_box(out[0], g * length + i, list[i].box);
      out[1][g * length + i] = list[i].score;
    }
    out[2][g] = static_cast<double>(list.size());
  }
  return out;
}

const Case kAnchorCandidates("anchor_candidates", [](Trial& t) {
  const Index limit = t.choose("limit", {1, 20, 500});
  const std::array<Index, 4> starts{0, 90, 126, 132};  // of each level's anchors
  const auto head = [&](Index height, Index width, double deltas) -> const Input* {
    return &t.finite({2, height, width, 16}, [&, at = 0]() mutable {
      return at++ % 16 < 3 ? 8 * coarse_score(t) - 4 : t.uniform(-deltas, deltas);
    });
  };
  const std::array heads{head(5, 6, 1), head(3, 4, 1), head(1, 2, 8)};
  Input& anchors = grid_boxes(t, {1, starts.back(), 4});
  const Input& sizes = image_sizes(t);
  const Candidates found = anchor_candidates(t.scope(), {*heads[0], *heads[1], *heads[2]}, anchors, sizes, limit);
  t.expect({found.boxes, found.scores, found.counts}, [&] {
    return rank_groups(2, 3, std::min(limit, starts[1]), [&](Index image, Index level) {
      const Index length = starts[level + 1] - starts[level];
      std::vector<Scored> list;
      for (Index i = 0; i < length; ++i) {
        const double* pixel = &heads[level]->values[(image * length + i) / 3 * 16];
        const Corners deltas = Corners::Map(pixel + 3 + 4 * (i % 3));
        list.push_back({pixel[i % 3], moved_by(box_at(anchors, starts[level] + i), deltas, {}, sizes, image)});
      }
      return list;
    });
  });
});

const Case kClassCandidates("class_candidates", [](Trial& t) {
  constexpr Index kClasses = 3;
  const Axis rows = t.rows(24);
  const Index boxes_per_roi = t.choose("boxes", {1, kClasses});
  const Input& probabilities = t.finite({rows, kClasses + 1}, [&] { return coarse_score(t); });
  Input& boxes = grid_boxes(t, {rows, 4 * boxes_per_roi});
  Input& images = t.indices({rows}, 3);
  for (Index r = 0; r < rows.live; ++r) images[r] = r < 10 ? 0 : 2;
  const Candidates found = class_candidates(t.scope(), probabilities, {boxes, images}, {3, 14, 0.25F});
  t.expect({found.boxes, found.scores, found.counts}, [&] {
    return rank_groups(3, kClasses, 14, [&](Index image, Index k) {
      std::vector<Scored> list;
      for (Index r = 0; r < rows.live; ++r) {
        if (images.integer(r) != image || probabilities(r, k) <= 0.25) continue;
        list.push_back({probabilities(r, k), box_at(boxes, r * boxes_per_roi + k % boxes_per_roi)});
      }
      return list;
    });
  });
});

}  // namespace
}  // namespace cairn::selftest
