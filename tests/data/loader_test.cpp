#include "data/loader/loader.h"

#include <map>
#include <numeric>

#include "engine/io/prefetcher.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

auto fields_of(const Batch& batch) {
  return std::tuple(batch.height, batch.width, batch.pixels, batch.sizes, batch.boxes, batch.labels, batch.counts,
                    batch.points, batch.polygon_starts, batch.object_starts, batch.images, batch.first_place);
}

class Loader : public testing::Test {
 protected:
  // Black, and white inside the box {4, 2, 12, 10}.
  void add(Size size, std::vector<Object> objects) {
    const fs::path path = folder / (std::to_string(dataset.images.size()) + ".png");
    write_image(path, make_image(size, [](int x, int y, int) { return 255 * (x >= 4 && x < 12 && y >= 2 && y < 10); }));
    dataset.images.push_back({path, size, {}, std::move(objects)});
  }
  void add_mixed_images() {
    for (int i = 0; i < 9; ++i) add(i % 3 ? Size{30 + 9 * i, 20} : Size{20, 25 + i}, std::vector(i % 4, triangle));
  }

  TempFolder folder;
  Dataset dataset{.classes = {"a", "b"}, .has_masks = true};
  Object triangle{.box = {4, 2, 12, 10}, .mask = std::vector<Polygon>{{{4, 2}, {12, 2}, {4, 10}}}, .label = 1};
  InputOptions twice{.short_side = {40}, .pad_to = 32, .flip = 0};
  InputOptions varied{.short_side = {24, 40, 70}, .max_side = 120, .pad_to = 32};
};

TEST_F(Loader, PixelsBoxesAndMasksMoveTogether) {
  add({30, 20}, {triangle});
  twice.flip = 1;
  const Batch batch = TrainLoader(dataset, twice, {.masks = true}).load(0, 0);
  EXPECT_EQ((Size{batch.width, batch.height}), (Size{64, 64}));
  EXPECT_THAT(batch.sizes, ElementsAre(60, 40));
  EXPECT_THAT(batch.boxes, ElementsAre(36, 4, 52, 20));
  EXPECT_THAT(batch.points, ElementsAre(52, 4, 36, 4, 52, 20));
  for (int i = 0; i < 64 * 64; ++i) {
    const auto [y, x] = std::div(i, 64);
    ASSERT_EQ(batch.pixels[3 * i] > 127, x >= 36 && x < 52 && y >= 4 && y < 20) << x << ", " << y;
  }
}

TEST_F(Loader, ClipsFiltersAndPadsInAnnotationOrder) {
  const Mask mask = triangle.mask;
  add({30, 20}, {{.box = {1, 1, 5, 5}, .mask = mask, .crowd = true},
                 {.box = {-1, 5, 99, 9}, .mask = Rle{{30, 20}, {0, 20, 580}}, .difficult = true},
                 {.box = {1, 1, 1, 5}, .mask = mask, .dropped = true},
                 {.box = {-5, 1, 1e-7, 5}, .mask = mask},
                 {.box = {1, 1, 2, 2}},
                 triangle});
  EXPECT_THAT(TrainLoader(dataset, twice, {}).load(0, 0).counts, ElementsAre(3));
  const Batch batch = TrainLoader(dataset, twice, {.batch = 2, .micro_batch_size = 2, .masks = true}).load(0, 0);
  EXPECT_THAT(batch.counts, ElementsAre(2, 2));
  EXPECT_THAT(batch.labels, ElementsAre(0, 1, 0, 0, 1, 0));
  EXPECT_EQ(std::vector(batch.boxes.begin() + 12, batch.boxes.end()),
            (std::vector<float>{0, 10, 60, 18, 8, 4, 24, 20, 0, 0, 0, 0}));
  EXPECT_THAT(batch.object_starts, ElementsAre(0, 1, 2, 2, 3, 4, 4));
  EXPECT_THAT(batch.polygon_starts, ElementsAre(0, 4, 7, 11, 14, 14, 14));
}

TEST_F(Loader, AnImageMayLoseEveryObjectOrHaveThousands) {
  add({30, 20}, {{.box = {-5, 1, 1e-7, 5}}});
  EXPECT_THAT(TrainLoader(dataset, twice, {}).load(0, 0).counts, ElementsAre(0));
  dataset.images[0].objects.assign(3000, triangle);
  EXPECT_THAT(TrainLoader(dataset, twice, {.masks = true}).load(0, 0).counts, ElementsAre(3000));
}

TEST_F(Loader, RefusesWhatItCannotTrainOn) {
  add({30, 20}, {{.box = {1, 1, 5, 5}, .crowd = true}});
  dataset.has_masks = false;
  EXPECT_THAT([&] { return TrainLoader(dataset, twice, {.masks = true}).micro_batches(); }, is_rejected("no masks"));
  EXPECT_THAT([&] { return TrainLoader(dataset, twice, {.skip_empty = true}).micro_batches(); },
              is_rejected("skip_empty"));
  add({30, 20}, {triangle});
  EXPECT_EQ(TrainLoader(dataset, twice, {.skip_empty = true}).usable_images(), 1);
}

TEST_F(Loader, EveryMicroBatchFitsTheLimits) {
  add_mixed_images();
  for (const int batch_size : {2, 4}) {  // with 4, the tall images cannot fill a batch
    const TrainLoader loader(dataset, varied, {.batch = batch_size, .micro_batch_size = 2, .masks = true});
    const BatchLimits& limits = loader.limits();
    EXPECT_EQ(limits.shapes.size(), batch_size == 2 ? 2 : 1);
    for (int step = 0; step < 40; ++step) {
      const Batch batch = loader.load(step, 0);
      const auto holds = [&](Size shape) { return batch.width <= shape.width && batch.height <= shape.height; };
      ASSERT_TRUE(std::ranges::any_of(limits.shapes, holds));
      ASSERT_LE(batch.points.size(), 2 * limits.points);
      ASSERT_EQ(2 * batch.polygon_starts.back(), batch.points.size());
    }
  }
}

TEST_F(Loader, AnImageDependsOnItsPlaceAndNotOnTheMicroBatches) {
  add_mixed_images();
  const TrainLoader whole(dataset, varied, {.seed = 5, .batch = 2, .micro_batch_size = 2});
  const TrainLoader split(dataset, varied, {.seed = 5, .batch = 2, .micro_batch_size = 1});
  const TrainLoader reseeded(dataset, varied, {.seed = 6, .batch = 2, .micro_batch_size = 2});
  int repeats = 0;
  for (int step = 0; step < 20; ++step) {
    const Batch both = whole.load(step, 0);
    const Batch second = split.load(step, 1);
    ASSERT_EQ(both.images[1], second.images[0]);
    ASSERT_TRUE(std::equal(second.boxes.rbegin(), second.boxes.rend(), both.boxes.rbegin()));
    repeats += reseeded.images(step, 0) == both.images;
  }
  EXPECT_LT(repeats, 10);
}

TEST_F(Loader, ThreadsAndResumingChangeNothing) {
  add_mixed_images();
  for (const int threads : {1, 4}) {
    const TrainLoader loader(dataset, varied, {.batch = 4, .micro_batch_size = 2, .masks = true});
    Prefetcher<Batch> batches(20, threads, [&](int i) { return loader.load(7 + i / 2, i % 2); });
    for (int i = 0; i < 20; ++i) ASSERT_TRUE(fields_of(batches.next()) == fields_of(loader.load(7 + i / 2, i % 2)));
  }
}

TEST_F(Loader, ThreadsPassOnAnImageThatChanged) {
  add({30, 20}, {});
  write_image(dataset.images[0].path, noise_image({5, 5}));
  const TrainLoader loader(dataset, twice, {});
  Prefetcher<Batch> batches(1, 2, [&](int step) { return loader.load(step, 0); });
  EXPECT_THAT([&] { batches.next(); }, is_rejected("0.png", "changed"));
}

TEST(Prefetcher, ThreadsKeepTheOrderAndGoOnAfterAnError) {
  Prefetcher<std::int64_t> squares(200, 4, [](std::int64_t i) {
    if (i == 50) reject("fifty");
    return i * i;
  });
  for (int i = 0; i < 200; ++i) {
    if (i == 50) {
      EXPECT_THROW(squares.next(), InputError);
    } else {
      ASSERT_EQ(squares.next(), i * i);
    }
  }
}

TEST(Sampler, ShowsEveryImageEquallyOftenInBatchesOfOneShape) {
  for (const int count : {1, 2, 7, 64, 101}) {
    Dataset dataset;
    for (int i = 0; i < count; ++i) dataset.images.push_back({.size = i % 3 ? Size{2, 1} : Size{1, 2}});
    std::vector<int> images(count);
    std::ranges::iota(images, 0);
    const Sampler sampler(dataset, images, 3, 4);
    std::vector<int> seen(count);
    for (int step = 0; step < count; ++step) {
      for (int place = 0; place < 4; ++place) {
        const int image = sampler.image(step, place);
        ++seen.at(image);
        ASSERT_TRUE(count < 64 || dataset.images[image].size == dataset.images[sampler.image(step, 0)].size);
      }
    }
    EXPECT_THAT(seen, testing::Each(4));
  }
}

TEST(Sampler, ShufflesEachPassEvenly) {
  const Dataset dataset{.images = std::vector<ImageRecord>(5)};
  const Sampler sampler(dataset, {0, 1, 2, 3, 4}, 0, 5);
  std::map<std::pair<int, int>, int> openings;
  for (int step = 0; step < 4000; ++step) ++openings[{sampler.image(step, 0), sampler.image(step, 1)}];
  ASSERT_EQ(openings.size(), 20);
  for (const auto& [pair, times] : openings) EXPECT_NEAR(times, 200, 60);
}

}  // namespace
}  // namespace cairn::test
