#include "data/keypoints.h"
#include "data/loader/pose_batch.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

TEST(Keypoints, SidesArePairedByName) {
  const Skeleton given{{"left_eye", "right_eye", "RHand", "LHand", "paw_l", "paw_r", "heel", "heer", "left_horn"}};
  EXPECT_THAT(mirror_twins(complete_skeleton(given, {})), ElementsAre(1, 0, 3, 2, 5, 4, 6, 7, 8));
}

TEST(Keypoints, SwapInAReflectionButNotInATurnAndVanishOutsideACrop) {
  const auto placed = [](const Augmentation& augmentation) {
    Batch batch{.keypoints = std::vector<float>(6)};
    place_keypoints({.keypoints = {{1.5, 2.5, 2}, {7.5, 0.5, 1}}}, augmentation, std::array{1, 0}, 0, batch);
    return batch.keypoints;
  };
  const Size size{10, 6};
  const Window whole{0, 0, size};
  EXPECT_THAT(placed({size, size, whole}), ElementsAre(2, 3, 1, 8, 1, 1));
  EXPECT_THAT(placed({size, size, whole, true}), ElementsAre(2, 1, 1, 8, 3, 1));
  EXPECT_THAT(placed({size, size, whole, false, true}), ElementsAre(8, 5, 1, 2, 3, 1));
  EXPECT_THAT(placed({size, size, whole, true, false, true}), ElementsAre(3, 8, 1, 1, 2, 1));
  EXPECT_THAT(placed({size, {20, 12}, {10, 0, size}}), ElementsAre(0, 0, 0, 6, 2, 1));
}

TEST(Poses, AMalformedOneIsListedAndItsBoxKept) {
  const TempFolder folder;
  for (const std::string fields : {R"("keypoints": [1, 2])", R"("keypoints": [1, "x", 2])", R"("dp_x": [1])",
                                   R"("dp_x": [1], "dp_y": [1], "dp_U": [0], "dp_V": [0], "dp_I": [25])"}) {
    folder.write("a.json", R"({"images": [{"id": 1, "width": 50, "height": 50}], "categories": [{"id": 1, "name": "a"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [5, 5, 20, 20], )" +
                               fields + "}]}");
    const Dataset dataset = load_dataset({{folder / "a.json"}});
    EXPECT_EQ(dataset.images[0].objects.size(), 1U);
    EXPECT_EQ(dataset.problems.size(), 1U) << fields;
    EXPECT_FALSE(dataset.has_keypoints || dataset.has_densepose);
  }
}

}  // namespace
}  // namespace cairn::test
