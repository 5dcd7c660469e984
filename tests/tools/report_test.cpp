#include "tests/support/training.h"
#include "tools/detection/saved_detections.h"
#include "tools/report/history.h"
#include "tools/report/mistakes.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Mistakes, AHandWorkedCase) {
  const auto at = [](double x) { return Rect{x, 0, x + 10, 10}; };
  Dataset dataset{.classes = {"cat", "dog", "absent"}};
  dataset.images.push_back({.objects = {{at(0), 100}, {at(20), 100}, {.box = at(40), .area = 100, .crowd = true}}});
  dataset.images.push_back({.objects = {{.box = at(0), .area = 100, .label = 1}, {at(20), 100}, {at(40), 100}}});
  const std::vector<Detection> detections{{0, 0, 0.905, at(1)},    // found
                                          {0, 0, 0.805, at(0)},    // the same cat again
                                          {0, 0, 0.755, at(40)},   // in the crowd
                                          {1, 0, 0.705, at(0)},    // the dog
                                          {1, 0, 0.605, at(20)},   // found
                                          {0, 0, 0.505, at(20)},   // found
                                          {1, 0, 0.205, at(90)}};  // nothing
  const Mistakes mistakes = find_mistakes(dataset, detections, 100);
  EXPECT_EQ(mistakes.classes[0].objects, 4);
  EXPECT_THAT(mistakes.classes[0].tallies, ElementsAre(Tally{90, 1, 0}, Tally{80, 1, 1}, Tally{70, 1, 2},
                                                       Tally{60, 2, 2}, Tally{50, 3, 2}, Tally{20, 3, 3}));
  EXPECT_EQ(mistakes.classes[0].suggested, (Tally{35, 3, 2}));
  EXPECT_FALSE(mistakes.classes[1].suggested);
  EXPECT_EQ(mistakes.percent, 35);
  EXPECT_EQ(mistakes.confusion, (decltype(mistakes.confusion){{{0, 0}, 3}, {{1, 0}, 1}, {{-1, 0}, 1}, {{0, -1}, 1}}));
  EXPECT_THAT(mistakes.images[0].wrong, ElementsAre(&detections[1]));
  EXPECT_EQ(mistakes.images[1].missed.size(), 2U);
}

TEST(History, KeepsMeansAndPeaksInBoundedPoints) {
  const TempFolder folder;
  std::string log;
  for (int i = 1; i <= 2999; ++i)
    log += fmt::format(R"({{"iteration":{},"a":{{"b":{}}},"c":null}})"
                       "\n",
                       i, i == 25 ? 1e4 : i);
  const History history = read_history(folder.write("log", log + R"({"iteration":3000,"a)"));
  ASSERT_EQ(history.iterations.size(), 300U);
  EXPECT_EQ(history.iterations.back(), 2999);
  EXPECT_EQ(history.series.size(), 1U);
  const History::Series& series = history.series.at("a.b");
  EXPECT_EQ(series.points[0].sum / series.points[0].count, 5.5);
  EXPECT_EQ(series.points[2].most, 1e4);
  EXPECT_EQ(series.most_at, 25);
}

class Report : public TrainingTest {
 protected:
  json page_data() const {
    cairn({"report", "run"});
    const std::string page = read_file(folder_ / "run/report.html");
    EXPECT_EQ(occurrences(page, "</script"), 2);
    EXPECT_EQ(occurrences(page, "<!--"), 0);
    const std::size_t start = page.find('>', page.find(R"(<script id="data")")) + 1;
    return json::parse(page.substr(start, page.find('<', start) - start));
  }
};

TEST_F(Report, NamesStayTextAndMissingDataIsExplained) {
  const std::string name = R"(</script><!--<b>"a" & 'b' REPORT_DATA)";
  const std::string file = R"(<img src="x" onerror='y'> & z.png)";
  write_data("data.json", {{}, {}});
  json coco = json::parse(read_file(folder_ / "data.json"));
  coco["categories"][0]["name"] = name;
  fs::rename(folder_ / "data-0.png", folder_ / file);
  coco["images"][0]["file_name"] = file;
  folder_.write("data.json", coco.dump());
  train("run", with_validation() + settings({"solver.iterations=1"}));

  json results = page_data()["results"];
  EXPECT_EQ(results["classes"][0]["name"], name);
  EXPECT_EQ(results["classes"][0]["objects"], 2);
  EXPECT_TRUE(results["classes"][0]["mask"].is_number());
  EXPECT_THAT((std::vector{results["worst"][0]["name"], results["worst"][1]["name"]}), testing::Contains(file));

  save_detections(folder_ / "run/detections.safetensors", load_dataset({{folder_ / "data.json", folder_.path()}}), 1,
                  {});
  EXPECT_EQ(page_data()["results"]["confusion"]["counts"][0], json({0, 0, 0, 2}));

  coco["annotations"].erase(0);
  folder_.write("data.json", coco.dump());
  EXPECT_THAT(page_data()["no_results"].get<std::string>(), HasSubstr("data.val has changed"));
}

TEST_F(Report, AFailedRunWithoutValidationShowsItsFault) {
  EXPECT_THAT(cairn({"report", "run"}, 2).err, HasSubstr("not a run"));
  train("run", {"--inject", "nan:roi_heads.mask_head.deconv@3"}, 3);
  json data = page_data();
  EXPECT_EQ(data["training"]["iterations"], json({1, 2}));
  EXPECT_EQ(data["faults"]["latest"][0], fault("run"));
  EXPECT_EQ(data["no_results"], "the run has no data.val");
}

}  // namespace
}  // namespace cairn::test
