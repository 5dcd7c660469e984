#include "data/loader/augment.h"

#include <set>

#include "data/loader/loader.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

class Augment : public testing::Test {
 protected:
  // Black, and white inside the object's mask.
  void add(Size size, const Polygon& polygon) {
    const std::vector<Polygon> polygons{polygon};
    const std::vector<bool> inside = pixels_of(polygons, size);
    const fs::path path = folder / (std::to_string(dataset.images.size()) + ".png");
    write_image(path, make_image(size, [&](int x, int y, int) { return 255 * inside[y * size.width + x]; }));
    dataset.images.push_back({path, size, {}, {{.box = bounding_box(polygons), .mask = polygons}}});
  }

  static std::vector<bool> pixels_of(const std::vector<Polygon>& polygons, Size size) {
    std::vector<bool> inside(static_cast<std::size_t>(size.width) * size.height);
    for_each_stretch(rasterise(polygons, size), [&](int x, int y0, int y1) {
      for (int y = y0; y < y1; ++y) inside[y * size.width + x] = true;
    });
    return inside;
  }

  static std::vector<std::uint8_t> applied(const Augmentation& augmentation, const Image& image, ChannelOrder order) {
    const auto [width, height] = augmentation.size();
    std::vector<std::uint8_t> out(std::size_t{3} * width * height);
    augmentation.apply(image, order, out.data(), width);
    return out;
  }

  TempFolder folder;
  Dataset dataset{.classes = {"a"}, .has_masks = true};
  Polygon ell{{4, 4}, {30, 4}, {30, 12}, {12, 12}, {12, 22}, {4, 22}};  // it has no symmetry
  InputOptions all_on{.short_side = {48, 70},
                      .max_side = 110,
                      .pad_to = 32,
                      .augment = {.vertical_flip = 0.5F, .turn = 0.5F, .colour = 0.1F, .scale = {0.6F, 3}}};
};

TEST_F(Augment, PixelsBoxesAndMasksAgree) {
  add({60, 40}, ell);
  add({40, 56}, ell);
  const TrainLoader loader(dataset, all_on, {.masks = true});
  std::array<int, 2> by_count{};
  for (int step = 0; step < 300; ++step) {
    SCOPED_TRACE(step);
    const Batch batch = loader.load(step, 0);
    const Size size{static_cast<int>(batch.sizes[0]), static_cast<int>(batch.sizes[1])};
    ++by_count.at(batch.counts[0]);
    std::vector<Polygon> polygons(batch.counts[0]);
    for (std::size_t i = 0; i < batch.points.size(); i += 2)
      polygons[0].push_back({batch.points[i], batch.points[i + 1]});
    const std::vector<bool> inside = pixels_of(polygons, size);

    // Pixels on an edge are grey, and may go either way.
    Polygon marked;
    for (int i = 0; i < batch.width * batch.height; ++i) {
      const auto [y, x] = std::div(i, batch.width);
      const int value = batch.pixels[3 * i];
      if (x >= size.width || y >= size.height) {
        ASSERT_EQ(value, 0);
        continue;
      }
      ASSERT_TRUE(inside[y * size.width + x] ? value > 30 : value < 220) << x << ", " << y << ": " << value;
      if (inside[y * size.width + x]) marked.push_back({x + 0.5F, y + 0.5F});
    }
    if (batch.counts[0] == 0) continue;
    const auto near = [](double side) { return testing::FloatNear(static_cast<float>(side), 1.25F); };
    const Rect box = bounding_box(std::vector<Polygon>{marked});
    EXPECT_THAT(batch.boxes, ElementsAre(near(box.x0), near(box.y0), near(box.x1), near(box.y1)));
  }
  EXPECT_GT(by_count[0], 10) << "some crops should lose the object";
  EXPECT_GT(by_count[1], 150);
}

TEST_F(Augment, EveryMicroBatchFitsTheLimitsAndIsTheSameInAnySplit) {
  for (int i = 0; i < 7; ++i) add(i % 3 != 0 ? Size{50 + 9 * i, 30} : Size{34, 36 + i}, ell);
  for (const int images : {2, 4}) {  // with 4, the tall images cannot fill a batch
    const TrainLoader pairs(dataset, all_on, {.batch = images, .micro_batch_size = 2, .masks = true});
    const TrainLoader singles(dataset, all_on, {.batch = images, .masks = true});
    for (int step = 0; step < 60; ++step) {
      const Batch batch = pairs.load(step, 0);
      const auto holds = [&](Size shape) { return batch.width <= shape.width && batch.height <= shape.height; };
      EXPECT_TRUE(std::ranges::any_of(pairs.limits().shapes, holds)) << step;
      EXPECT_LE(std::ssize(batch.points), 2 * pairs.limits().points);
      EXPECT_EQ(singles.load(step, 1).boxes, std::vector(batch.boxes.begin() + 4, batch.boxes.end()));
    }
  }
}

TEST_F(Augment, TurnsAreTurnsAndWithFlipsGiveAllEightSymmetries) {
  const Image image = make_image({3, 2}, [](int x, int y, int) { return 1 + 3 * y + x; });
  const auto seen = [&](const InputOptions& input) {
    std::set<std::string> pictures;
    for (std::uint32_t step = 0; step < 80; ++step) {
      const auto out = applied(Augmentation::draw(image.size, input, 0, step, 0), image, input.order);
      std::string digits;
      for (std::size_t i = 0; i < out.size(); i += 3) digits += std::to_string(out[i]);
      pictures.insert(digits);
    }
    return pictures;
  };
  EXPECT_THAT(seen({.short_side = {2}, .flip = 0}), ElementsAre("123456"));
  EXPECT_THAT(seen({.short_side = {2}, .flip = 0, .augment = {.vertical_flip = 1}}), ElementsAre("456123"));
  EXPECT_THAT(seen({.short_side = {2}, .flip = 0, .augment = {.turn = 1}}), ElementsAre("362514", "415263"));
  EXPECT_EQ(seen({.short_side = {2}, .augment = {.vertical_flip = 0.5F, .turn = 0.5F}}).size(), 8U);
}

TEST_F(Augment, AWindowIsThatPartOfTheWholeResizedImage) {
  const Image image = noise_image({41, 29});
  for (const Size size : {Size{97, 70}, Size{23, 17}}) {
    const auto whole = applied({image.size, size, {0, 0, size}}, image, ChannelOrder::rgb);
    const Image part =
        make_image({13, 9}, [&](int x, int y, int c) { return whole[3 * ((y + 8) * size.width + x + 5) + c]; });
    EXPECT_EQ(applied({image.size, size, {5, 8, part.size}}, image, ChannelOrder::rgb), bytes_of(part));
  }
}

TEST_F(Augment, ColourFollowsItsDefinitionInEitherChannelOrder) {
  // Orange and black, whose greys are 124.2 and 0.
  const auto jittered = [](Augmentation::Colour colour, ChannelOrder order) {
    const auto orange = order == ChannelOrder::rgb ? std::array{200, 100, 50} : std::array{50, 100, 200};
    const Image image = make_image({2, 1}, [&](int x, int, int c) { return x == 0 ? orange[c] : 0; });
    return applied({.original = {2, 1}, .resized = {2, 1}, .crop = {0, 0, {2, 1}}, .colour = colour}, image, order);
  };
  EXPECT_THAT(jittered({1.5, 1, 1}, ChannelOrder::rgb), ElementsAre(255, 150, 75, 0, 0, 0));
  EXPECT_THAT(jittered({1, 0.5, 1}, ChannelOrder::rgb), ElementsAre(131, 81, 56, 31, 31, 31));
  EXPECT_THAT(jittered({1, 1, 0}, ChannelOrder::bgr), ElementsAre(124, 124, 124, 0, 0, 0));
}

}  // namespace
}  // namespace cairn::test
