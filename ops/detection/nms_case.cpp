#include "ops/detection/nms.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {

const Case kNms("nms", [](Trial& t) {
  constexpr Index kGroups = 3;
  constexpr Index kLength = 150;  // more than two words of a bit mask
  const NmsOptions options{t.either("strict") ? 0.5F : 0.7F, t.choose("limit", {12, 1000}), t.either("drop empty")};
  Input& boxes = grid_boxes(t, {2, kGroups, kLength, 4});
  Input& scores = t.finite({2, kGroups, kLength}, [] { return 0; });
  Input& counts = t.indices({2, kGroups}, kLength + 1);
  const auto most = static_cast<double>(t.live(kLength));
  counts.values = {most, 0, std::min(most, 64.0), std::min(most, 1.0), most, std::min(most, 65.0)};
  for (Index g = 0; g < counts.size(); ++g) {
    for (Index i = 0; i < kLength; ++i) {
      const Index at = g * kLength + i;
      if (t.below(8) == 0) boxes[4 * at + 2 + i % 2] = boxes[4 * at + i % 2];
      if (i >= counts.integer(g)) set_box(boxes, at, Corners::Zero());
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

}  // namespace cairn::selftest
