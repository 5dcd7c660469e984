#include "data/mask.h"

#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

Rle random_mask(Dice& dice, Size size) {
  Rle mask{size, {}};
  for (int rest = size.width * size.height; rest > 0; rest -= static_cast<int>(mask.counts.back())) {
    mask.counts.push_back(std::min(rest, dice(12) + !mask.counts.empty()));
  }
  return mask;
}

std::vector<bool> pixels_of(const Rle& mask) {
  std::vector<bool> pixels;
  for (std::size_t run = 0; run < mask.counts.size(); ++run) pixels.insert(pixels.end(), mask.counts[run], run % 2);
  return pixels;
}

TEST(Mask, CountsSurviveCompression) {
  const std::vector<std::uint32_t> counts = {0, 15, 16, 1 << 30, 1, 0, 4'000'000'000, 17, 3};
  EXPECT_EQ(decode_counts(encode_counts(counts)), counts);
}

TEST(Mask, MalformedCountsAreRefused) {
  for (const char* text : {"1 2", "1o", "oooooooooooooo0", "O", "\xC3\xA9"}) {
    EXPECT_THAT([&] { decode_counts(text); }, is_rejected("RLE")) << text;
  }
}

// Tenths put many vertices on a rounding boundary. The polygons cross themselves and leave the image.
TEST(Mask, RasterisesAsPycocotools) {
  Dice dice;
  const auto coordinate = [&] { return polygon_coordinate((dice(700) - 100) / 10.0); };
  std::string all;
  for (int i = 0; i < 2000; ++i) {
    std::vector<Polygon> polygons(1 + dice(2));
    for (Polygon& polygon : polygons) {
      polygon.resize(3 + dice(5));
      for (Point& point : polygon) point = {coordinate(), coordinate()};
    }
    all += encode_counts(rasterise(polygons, {50, 37}).counts);
  }
  EXPECT_EQ(digest(all), 1477688584U);
}

TEST(Mask, RasterisesCocosOwnAsPycocotools) {
  CAIRN_REQUIRE_DATA();
  std::string all;
  const Dataset dataset = load_dataset({{data_path("coco_scoring/instances_val2014_100.json")}});
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask);
      all += encode_counts((polygons ? rasterise(*polygons, record.size) : std::get<Rle>(object.mask)).counts);
    }
  }
  EXPECT_EQ(digest(all), 3863732798U);
}

TEST(Mask, OutlineRunsAlongTheAxesAndEnclosesTheMask) {
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    const Rle mask = random_mask(dice, {1 + dice(12), 1 + dice(12)});
    const Polygon path = outline(mask);
    for (std::size_t i = 0; i < path.size(); ++i) {
      const Point next = path[(i + 1) % path.size()];
      ASSERT_TRUE(path[i].x == next.x || path[i].y == next.y);
    }
    ASSERT_EQ(rasterise({&path, 1}, mask.size), mask);
  }
}

TEST(Mask, AreasAndBoxAgreeWithThePixels) {
  Dice dice;
  for (int trial = 0; trial < 200; ++trial) {
    const Size size{4 + dice(5), 4 + dice(5)};
    const Rle a = random_mask(dice, size);
    const Rle b = random_mask(dice, size);
    const std::vector<bool> in_a = pixels_of(a);
    const std::vector<bool> in_b = pixels_of(b);
    int shared = 0;
    Polygon corners;
    for (int i = 0; i < std::ssize(in_a); ++i) {
      shared += in_a[i] && in_b[i];
      const auto [column, row] = std::div(i, size.height);
      const Point at{static_cast<float>(column), static_cast<float>(row)};
      if (in_a[i]) corners.insert(corners.end(), {at, {at.x + 1, at.y + 1}});
    }
    ASSERT_EQ(shared_area(a, b), shared);
    ASSERT_EQ(2 * area(a), corners.size());
    ASSERT_EQ(bounding_box(a), bounding_box(std::span(&corners, 1)));
  }
}

TEST(Mask, PastesAsDetectron2) {
  Dice dice;
  std::string all;
  for (int i = 0; i < 50; ++i) {
    std::vector<float> logits(49);
    for (float& logit : logits) logit = static_cast<float>(dice(2001) - 900) / 200;
    const double x = (dice(6000) - 1000) / 101.0;
    const double y = (dice(4000) - 1000) / 101.0;
    const Rect box{x, y, x + (1100 + dice(5000)) / 101.0, y + (1100 + dice(5000)) / 101.0};
    all += encode_counts(paste_mask(logits, 7, box, {60, 45}).counts);
  }
  EXPECT_EQ(digest(all), 2375582106U);
}

TEST(Mask, PastesNothingForABadBox) {
  const std::vector<float> logits(4, 9);
  for (const Rect box :
       {Rect{5, 5, 5, 9}, Rect{9, 9, 1, 1}, Rect{20, 0, 30, 9}, Rect{NAN, 0, 5, 5}, Rect{-HUGE_VAL, 0, HUGE_VAL, 5}}) {
    EXPECT_THAT(paste_mask(logits, 2, box, {10, 10}).counts, testing::ElementsAre(100));
  }
}

}  // namespace
}  // namespace cairn::test
