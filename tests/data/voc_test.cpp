#include <ranges>

#include <fmt/core.h>

#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

class Voc : public testing::Test {
 protected:
  void annotate(const std::string& stem, const std::string& body) {
    folder.write("Annotations/" + stem + ".xml", "<annotation>" + body + "</annotation>");
  }
  void add_image(const std::string& name) { write_image(folder / "JPEGImages" / name, noise_image({60, 40})); }
  void add(const std::string& stem, const std::string& body) {
    annotate(stem, body);
    add_image(stem + ".jpg");
  }
  Dataset load(const std::vector<std::string>& classes = {}) const {
    return load_dataset({voc_source(folder.path())}, classes);
  }
  auto loading() const {
    return [this] { load(); };
  }
  std::vector<std::string> listed(std::string_view list) const {
    folder.write("ImageSets/Main/list.txt", list);
    const Dataset dataset = load_dataset({voc_source(folder.path(), "list.txt")});
    return dataset.images | std::views::transform([](const ImageRecord& record) { return record.id.text; }) |
           std::ranges::to<std::vector>();
  }

  TempFolder folder;
};

TEST_F(Voc, ReadsObjectsAsToolsWriteThem) {
  const std::string part = "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>";
  add("a", xml_object("\r\n dog ", {0, 1.5, 20.25, 30}, part + "<difficult>1</difficult>") +
               xml_object("caf&#233; &amp; bar", {11, 6, 30, 20}, "<difficult/>") + xml_object("dog\u00A0") +
               "<size><width>0</width><height>0</height></size>");
  add("b", "");
  const Dataset dataset = load();
  EXPECT_TRUE(dataset.is_voc);
  EXPECT_THAT(dataset.classes, ElementsAre("café & bar", "dog"));
  EXPECT_EQ(dataset.category_ids[1][0].text, "2");
  const auto& objects = dataset.images[0].objects;
  ASSERT_EQ(objects.size(), 3);
  EXPECT_EQ(objects[0].box, (Rect{-1, 0.5, 20.25, 30}));
  EXPECT_EQ(objects[0].label, 1);
  EXPECT_TRUE(objects[0].difficult && objects[0].trainable());
  EXPECT_FALSE(objects[1].difficult || objects[2].difficult);
  EXPECT_EQ(dataset.images[0].size, (Size{60, 40}));
  EXPECT_TRUE(dataset.images[1].objects.empty());
}

TEST_F(Voc, ReadsOtherEncodings) {
  add_image("a.jpg");
  const std::string latin1 = "<annotation>" + xml_object("caf\xE9") + "</annotation>";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : latin1) utf16 += {letter, '\0'};
  for (const std::string& bytes : {utf16, R"(<?xml version="1.0" encoding="ISO-8859-1"?>)" + latin1,
                                   "\xEF\xBB\xBF<annotation>" + xml_object("café") + "</annotation>"}) {
    folder.write("Annotations/a.xml", bytes);
    EXPECT_THAT(load().classes, ElementsAre("café"));
  }
  folder.write("Annotations/a.xml", latin1);
  EXPECT_THAT(loading(), is_rejected("a.xml", "UTF-8"));
}

TEST_F(Voc, DropsAndListsUnusableBoxes) {
  add("a", xml_object("cat", {5, 5, 5, 9}) + xml_object("cat", {9, 9, 20, 9}) + xml_object("cat", {70, 5, 80, 9}) +
               xml_object("cat", {50, 5, 80, 9}));
  const Dataset dataset = load();
  ASSERT_EQ(dataset.problems.size(), 3);
  EXPECT_EQ(dataset.problems[2].file.filename(), "a.xml");
  EXPECT_EQ(dataset.problems[2].object, "object 3 (cat)");
  EXPECT_EQ(dataset.problems[2].cause, "the box is outside the 60x40 image");
  for (int i = 0; i < 4; ++i) EXPECT_EQ(dataset.images[0].objects[i].trainable(), i == 3);
}

TEST_F(Voc, NamesTheConventionWhenMostBoxesFail) {
  add("a", repeated(xml_object("cat", {0.1, 0.2, 0.5, 0.9}), 6) + xml_object("cat"));
  EXPECT_THAT(loading(), is_rejected("Annotations", "6 of 7", "0-1"));
  annotate("a", repeated(xml_object("cat", {30, 20, 10, 10}), 6));
  EXPECT_THAT(loading(), is_rejected("a corner and a size"));
}

TEST_F(Voc, FindsImagesWhateverFilenameSays) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "0.jpeg"},     {"1", "1.JPG"},     {"0.jpeg", "2.png"},
      {"3.png", "3.jpg"}, {"4.png", "4.png"}, {R"(C:\photos\other v1.2.jpg)", "other v1.2.jpg"}};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    annotate(std::to_string(i), "<filename>" + cases[i].first + "</filename>");
    add_image(cases[i].second);
  }
  add_image("4.jpg");
  folder.write("JPEGImages/3.jpg", read_file(folder / "JPEGImages/2.png"));
  folder.write("Annotations/._0.xml", "macOS");
  const Dataset dataset = load();
  ASSERT_EQ(dataset.images.size(), cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(dataset.images[i].path.filename(), cases[i].second);
}

TEST_F(Voc, DoesNotGuessAnImage) {
  add("a", "");
  annotate("copy", "<filename>a.jpg</filename>");
  add("b", "");
  add_image("b.png");
  EXPECT_THAT(loading(), is_rejected("a.xml and copy.xml both lead", "b.xml: its image could be"));
}

TEST_F(Voc, ReadsListsAsPeopleWriteThem) {
  for (const char* stem : {"a", "a 1", "b.v2", "c"}) add(stem, "");
  EXPECT_THAT(listed("\xEF\xBB\xBF"
                     "c.jpg  -1\r\n\r\n b.v2\t1 \ra 1\nJPEGImages\\a.jpg\n\"c\",1"),
              ElementsAre("c", "b.v2", "a 1", "a"));
  EXPECT_THAT([&] { listed("a\r\nd\r\n"); }, is_rejected("list.txt: line 2", "\"d\""));
  EXPECT_THAT([&] { listed("\n"); }, is_rejected("list.txt", "names no"));
  EXPECT_THAT([&] { listed({"\xFF\xFE\x61\0", 4}); }, is_rejected("list.txt", "UTF-16"));
}

TEST_F(Voc, ListsEveryErrorTogether) {
  add("broken", "\n<object>");
  add("far", "<object><name>cat</name><bndbox><xmin>1e9</xmin></bndbox></object>");
  add("cut", "");
  fs::resize_file(folder / "JPEGImages/cut.jpg", 900);
  annotate("lost", "");
  add("turned", "<size><width>40</width><height>60</height></size>");
  EXPECT_THAT(loading(),
              is_rejected("5 errors", "broken.xml: not valid XML at line 2", "far.xml: object 1: the coordinate",
                          "cut.jpg: the image is truncated", "lost.xml: image lost: lost is missing",
                          "is 60x40, but its annotation says 40x60; was it labelled without its EXIF"));
}

TEST_F(Voc, KeepsToTheGivenClasses) {
  add("a", xml_object("cat") + xml_object("Dog") + xml_object("Dog"));
  const Dataset dataset = load({"dog", "cat"});
  ASSERT_EQ(count_objects(dataset), 1);
  EXPECT_EQ(dataset.images[0].objects[0].label, 1);
  ASSERT_EQ(dataset.problems.size(), 1);
  EXPECT_EQ(dataset.problems[0].object, "2 of class Dog");
  EXPECT_THAT([&] { load({"cat", "cat"}); }, is_rejected("cat twice"));
}

TEST_F(Voc, KeepsToItsLimits) {
  add("a", repeated(xml_object("cat"), 3000) + repeated("<a>", 200'000) + repeated("</a>", 200'000));
  EXPECT_EQ(count_objects(load()), 3000);
  annotate("a", repeated(xml_object("cat"), 50'001));
  EXPECT_THAT(loading(), is_rejected("a.xml", "limit of 50000 objects"));
  fs::resize_file(folder / "Annotations/a.xml", 65 << 20);
  EXPECT_THAT(loading(), is_rejected("a.xml", "limit of 64 MiB"));
}

TEST_F(Voc, FingerprintFollowsTheAnnotationsAndNotTheFolder) {
  add("a", xml_object("cat"));
  const std::uint64_t first = fingerprint(load());
  const TempFolder moved;
  fs::copy(folder.path(), moved.path(), fs::copy_options::recursive);
  EXPECT_EQ(fingerprint(load_dataset({voc_source(moved.path())})), first);
  for (const std::string& body :
       {xml_object("dog"), xml_object("cat", {11, 6, 30, 21}), repeated(xml_object("cat"), 2)}) {
    annotate("a", body);
    EXPECT_NE(fingerprint(load()), first);
  }
}

}  // namespace
}  // namespace cairn::test
