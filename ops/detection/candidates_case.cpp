#include <algorithm>
#include <cmath>

#include "ops/detection/anchors.h"
#include "ops/detection/candidates.h"
#include "ops/detection/nms.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {
namespace {

struct Scored {
  double score = 0;
  Corners box{};
  Index group = 0;
};

void keep_best(std::vector<Scored>& list, Index limit) {
  std::ranges::stable_sort(list, std::greater{}, &Scored::score);
  list.resize(std::min(std::ssize(list), limit));
}

// The boxes, scores and counts of Candidates, from each image's and group's list.
Arrays rank_groups(Index images, Index groups, Index length,
                   const std::function<std::vector<Scored>(Index, Index)>& list_of) {
  Arrays out{Array({images, groups, length, 4}), Array({images, groups, length}), Array({images, groups})};
  out[1].exact = true;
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

// One of 16 values in [0, 1), so that scores tie.
double coarse_score(Trial& t) { return static_cast<double>(t.below(16)) / 16; }

const Case kAnchors("make_anchors", [](Trial& t) {
  const Pyramid pyramid{t.constant({2, 5, 7, 1}), t.constant({2, 3, 4, 1}), t.constant({2, 1, 2, 1})};
  const std::vector<double> sizes{16, 40, 64};
  const std::vector<double> ratios = t.either("one ratio") ? std::vector{1.5} : std::vector{0.5, 1.0, 2.0};
  t.expect({make_anchors(t.scope(), pyramid, sizes, ratios)}, [&] {
    Array anchors({1, (35 + 12 + 2) * std::ssize(ratios), 4});
    Index next = 0;
    for (int level = 0; level < 3; ++level) {
      for (int row = 0; row < pyramid[level][1]; ++row) {
        for (int column = 0; column < pyramid[level][2]; ++column) {
          for (const double ratio : ratios) {
            const double x = column * (4 << level);
            const double y = row * (4 << level);
            const double half = sizes[level] / std::sqrt(ratio) / 2;
            set_box(anchors, next++, {x - half, y - half * ratio, x + half, y + half * ratio});
          }
        }
      }
    }
    return Arrays{anchors};
  });
});

const Case kAnchorCandidates("anchor_candidates", [](Trial& t) {
  const Index limit = t.choose("limit", {1, 20, 500});
  const std::array<Index, 4> starts{0, 90, 126, 132};  // of each level's anchors
  std::vector<Input*> heads;
  for (const auto& [height, width] : {std::array{5, 6}, {3, 4}, {1, 2}}) {
    Input& level = *heads.emplace_back(&t.constant({2, height, width, 16}, DType::f32, height == 1 ? 8 : 1));
    level.role = Role::finite;
    for (Index at = 0; at < level.size(); ++at) {
      if (at % 16 < 3) level[at] = 8 * coarse_score(t) - 4;
    }
  }
  Input& anchors = grid_boxes(t, {1, starts.back(), 4});
  const Input& sizes = image_sizes(t);
  const Candidates found = anchor_candidates(t.scope(), {*heads[0], *heads[1], *heads[2]}, anchors, sizes, limit);
  t.expect({found.boxes, found.scores, found.counts}, [&] {
    return rank_groups(2, 3, std::min(limit, starts[1]), [&](Index image, Index level) {
      const Index length = starts[level + 1] - starts[level];
      std::vector<Scored> list;
      for (Index i = 0; i < length; ++i) {
        const double* pixel = &heads[level]->values[(image * length + i) / 3 * 16];
        const double* deltas = pixel + 3 + 4 * (i % 3);
        const Corners box =
            moved_by(box_at(anchors, starts[level] + i), {deltas[0], deltas[1], deltas[2], deltas[3]}, {});
        list.push_back({pixel[i % 3], clipped(box, sizes, image)});
      }
      return list;
    });
  });
});

const Case kClassCandidates("class_candidates", [](Trial& t) {
  constexpr Index kClasses = 3;
  const Axis rows = t.rows(24);
  const Index boxes_per_roi = t.choose("boxes", {1, kClasses});
  Input& probabilities = t.zeros({rows, kClasses + 1});
  probabilities.role = Role::finite;
  for (double& probability : probabilities.values) probability = coarse_score(t);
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

const Case kNms("nms", [](Trial& t) {
  constexpr Index kGroups = 3;
  constexpr Index kLength = 150;  // more than two words of a bit mask
  const NmsOptions options{t.either("strict") ? 0.5F : 0.7F, t.choose("limit", {12, 1000}), t.either("drop empty")};
  Input& boxes = grid_boxes(t, {2, kGroups, kLength, 4});
  Input& scores = t.zeros({2, kGroups, kLength});
  scores.role = Role::finite;
  Input& counts = t.indices({2, kGroups}, kLength + 1);
  const auto most = static_cast<double>(t.live(kLength));
  counts.values = {most, 0, std::min(most, 64.0), std::min(most, 1.0), most, std::min(most, 65.0)};
  for (Index g = 0; g < counts.size(); ++g) {
    for (Index i = 0; i < kLength; ++i) {
      const Index at = g * kLength + i;
      if (t.below(8) == 0) boxes[4 * at + 2 + i % 2] = boxes[4 * at + i % 2];
      if (i >= counts.integer(g)) set_box(boxes, at, {});
      if (i < counts.integer(g)) scores[at] = 8 * coarse_score(t) - 4;
    }
    std::sort(&scores[g * kLength], &scores[g * kLength] + counts.integer(g), std::greater{});
  }

  const Survivors found = nms(t.scope(), {boxes, scores, counts}, options);
  t.expect({found.lists.boxes, found.lists.live, found.scores, found.groups}, [&] {
    const Index length = std::min(options.limit, kGroups * kLength);
    Arrays out{Array({2, length, 4}), Array({2, length}), Array({2, length}), Array({2, length})};
    for (Index image = 0; image < 2; ++image) {
      std::vector<Scored> kept;
      for (Index group = 0; group < kGroups; ++group) {
        const Index g = image * kGroups + group;
        for (Index at = g * kLength; at < g * kLength + counts.integer(g); ++at) {
          const Corners box = box_at(boxes, at);
          const auto covers = [&](const Scored& best) {
            return best.group == group && iou_of(best.box, box) > options.iou;
          };
          if (options.drop_empty && area_of(box) == 0) continue;
          if (std::ranges::none_of(kept, covers)) kept.push_back({scores[at], box, group});
        }
      }
      keep_best(kept, length);
      for (Index i = 0; i < std::ssize(kept); ++i) {
        set_box(out[0], image * length + i, kept[i].box);
        out[1](image, i) = 1;
        out[2](image, i) = kept[i].score;
        out[3](image, i) = static_cast<double>(kept[i].group);
      }
    }
    return out;
  });
});

}  // namespace
}  // namespace cairn::selftest
