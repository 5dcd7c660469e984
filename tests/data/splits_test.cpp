// Held-out images, and the copies that must stay with them.

#include <fstream>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "data/copies.h"
#include "data/hold_out.h"
#include "data/survey.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

// How many photographs these names show.
std::size_t count_photographs(const std::vector<std::string>& names) {
  std::vector<ImageRecord> images;
  images.reserve(names.size());
  for (const std::string& name : names) images.push_back({.path = "/absent/" + name + ".jpg"});
  return std::ranges::to<std::set>(find_copies(addresses(images)).original).size();
}

TEST(Copies, AreKnownByTheirNames) {
  for (const char* copy : {"IMG_12_aug", "IMG_12_aug3", "IMG_12_aug_17", "aug_0_IMG_12", "IMG_12 - Copy (2)",
                           "IMG_12 copy 2", "Copy of IMG_12", "IMG_12 (1)", "IMG_12_flip_h", "img-12-HFLIP",
                           "flipped_IMG_12", "IMG_12_rot90", "IMG_12_rotated_-15_blur", "IMG_12_jpg.rf.0123abcd",
                           "IMG_12_mosaic", "IMG_12_0", "augmented/IMG_12_flip", "flipped/IMG_12", "IMG_12 - Kopie"}) {
    EXPECT_EQ(count_photographs({"IMG_12", copy, "IMG_13", "IMG_121"}), 3) << copy;
  }
  EXPECT_EQ(count_photographs({"cat", "cat (2)", "cat_aug_15", "cat copy", "dog_aug_1", "dog_aug_2", "e\u0301_jpg.rf.a",
                               "\u00E9_jpg.rf.b"}),
            3);
}

TEST(Copies, AreNotSeenInOrdinaryNames) {
  const std::vector<std::string> names = {"cat",
                                          "cat_1",
                                          "cat_2",
                                          "photo (1)",
                                          "photo (2)",
                                          "leaf_dark_001",
                                          "leaf_dark_002",
                                          "crop_17",
                                          "crop_18",
                                          "14_Aug_2023_0001",
                                          "14_Aug_2023_0002",
                                          "day1/a",
                                          "day2/a",
                                          "1",
                                          "11",
                                          "_",
                                          "-"};
  EXPECT_EQ(count_photographs(names), names.size());
}

class HeldOut : public testing::Test {
 protected:
  // Its pixels follow from `photograph`. All the files are equally long.
  void add(const std::string& stem, int photograph) const {
    std::ofstream(folder / (stem + ".ppm")) << fmt::format("P6 40 40 255\n{:<4800}", photograph);
    std::ofstream(folder / (stem + ".xml")) << "<annotation>" + xml_object("cat") + "</annotation>";
  }

  // As cairn init does.
  void divide() const {
    const Dataset all = load_dataset({{folder.path(), folder.path()}});
    std::map<Side, std::string> lists;
    for (const auto [image, side] : std::views::zip(all.images, hold_out(all, 0))) lists[side] += image.name + "\r\n";
    folder.write("train.txt", lists[Side::train]);
    folder.write("val.txt", lists[Side::val]);
  }

  // Whether each image validates.
  std::map<std::string, bool> sides() const {
    const Source train{folder.path(), folder.path(), folder / "train.txt", {}, folder / "val.txt"};
    const Source val{folder.path(), folder.path(), folder / "val.txt", {}, folder / "train.txt", true};
    const Data data = load_data({.train = {train}, .val = {val}});
    EXPECT_EQ(fingerprint(load_dataset({val})), fingerprint(*data.val));
    const SharedImages shared = shared_images(data.train, *data.val);
    EXPECT_TRUE(shared.twins.empty() && shared.copies.empty());
    std::map<std::string, bool> sides;
    for (const ImageRecord& image : data.train.images) sides.emplace(image.id.text, false);
    for (const ImageRecord& image : data.val->images) EXPECT_TRUE(sides.emplace(image.id.text, true).second);
    return sides;
  }

  TempFolder folder;
};

TEST_F(HeldOut, CopiesStayTogetherAndNoImageChangesSidesAsTheFolderGrows) {
  Dice dice;
  std::map<std::string, int> photographs;
  std::map<std::string, bool> before;
  for (int round = 0, count = 0; round < 4; ++round) {
    for (int i = 0; i < 60; ++i, ++count) {
      const int photograph =
          count == 0 || dice(3) > 0 ? count : photographs.at(std::next(photographs.begin(), dice(count))->first);
      const bool is_augmented = photograph != count && dice(2) == 0;
      const std::string stem = is_augmented ? fmt::format("p{}_flip{}", photograph, count) : fmt::format("p{}", count);
      add(stem, is_augmented ? count : photograph);
      // The file system's clock is coarser than these rounds.
      fs::last_write_time(folder / (stem + ".ppm"), fs::file_time_type(std::chrono::days(-9000 + round)));
      photographs[stem] = photograph;
    }
    if (round == 0) divide();
    const std::map<std::string, bool> now = sides();
    ASSERT_EQ(now.size(), count);
    for (const auto& [stem, is_val] : now) EXPECT_EQ(is_val, now.at(fmt::format("p{}", photographs.at(stem)))) << stem;
    for (const auto& [stem, is_val] : before) EXPECT_EQ(now.at(stem), is_val) << stem;
    EXPECT_NEAR(std::ranges::count(now | std::views::values, true), 0.2 * count, 0.1 * count);
    before = now;
  }
}

TEST_F(HeldOut, ANewExportFromRoboflowKeepsEachPhotographsSide) {
  for (int i = 0; i < 20; ++i) add(fmt::format("p{}_jpg.rf.old", i), i);
  folder.write("train.txt", "p0_jpg.rf.old.ppm\np1_jpg.rf.old.ppm");
  folder.write("val.txt", "p2_jpg.rf.old.ppm\np3_jpg.rf.old.ppm");
  const auto before = sides();
  for (int i = 0; i < 20; ++i) {
    for (const char* extension : {"ppm", "xml"}) fs::remove(folder / fmt::format("p{}_jpg.rf.old.{}", i, extension));
    add(fmt::format("p{}_jpg.rf.new", i), 100 + i);
  }
  EXPECT_TRUE(std::ranges::equal(before | std::views::values, sides() | std::views::values));
  EXPECT_TRUE(before.at("p2_jpg.rf.old") && before.at("p3_jpg.rf.old"));
}

TEST_F(HeldOut, ListsOfOtherImagesAreRefused) {
  add("a", 0);
  folder.write("train.txt", "b.ppm");
  folder.write("val.txt", "c.ppm");
  EXPECT_THAT([&] { sides(); }, is_rejected("names no annotated image"));
}

TEST(HoldOut, TakesAboutAFifthOfAnySetAndLeavesMostSidesWhenItIsDoneAgain) {
  Dataset dataset{.classes = {"cat"}};
  std::vector<Side> before;
  for (const int count : {2, 3, 5, 12, 40, 500, 1000, 30'000}) {
    while (std::ssize(dataset.images) < count) {
      const std::string name = fmt::format("{}.jpg", dataset.images.size());
      dataset.images.push_back({.path = "/absent/" + name, .objects = {{}}, .name = name});
    }
    const std::vector<Side> sides = hold_out(dataset, 0);
    const double expected = count > 10'000 ? 1500 : 0.2 * count;
    EXPECT_THAT(std::ranges::count(sides, Side::val),
                testing::AllOf(testing::Ge(0.6 * expected), testing::Le(1.4 * expected + 1)));
    if (count == 1000) {
      EXPECT_TRUE(std::ranges::equal(before, sides | std::views::take(500)));
    }
    before = sides;
  }
}

}  // namespace
}  // namespace cairn::test
