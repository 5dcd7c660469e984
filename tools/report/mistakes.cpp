#include "tools/report/mistakes.h"

#include <limits>
#include <unordered_set>

#include "data/score/score.h"

namespace cairn {
namespace {

int percent_of(const Detection& detection) { return std::clamp(static_cast<int>(100 * detection.score), 0, 99); }

class ScoreHistogram {
 public:
  void add(const Match& match) {
    Tally& bin = bins_[percent_of(*match.detection)];
    ++(match.object ? bin.found : bin.wrong);
  }

  void fill(Tradeoff& tradeoff) const {
    std::vector<Tally>& tallies = tradeoff.tallies;
    Tally sum;
    for (int percent = 99; percent >= 0; --percent) {
      const Tally& bin = bins_[percent];
      sum = {percent, sum.found + bin.found, sum.wrong + bin.wrong};
      if (bin.found + bin.wrong > 0) tallies.push_back(sum);
    }
    if (sum.found == 0) return;
    const auto f1 = [&](const Tally& at) { return 2.0 * at.found / (at.found + at.wrong + tradeoff.objects); };
    const auto best = std::ranges::max_element(tallies, {}, f1);
    tradeoff.suggested = *best;
    if (best + 1 != tallies.end()) tradeoff.suggested->percent = (best[0].percent + best[1].percent + 1) / 2;
  }

 private:
  std::array<Tally, 100> bins_;
};

// Matches the wrong detections with the missed objects, as though all were of one class.
void count_confusions(Mistakes& mistakes) {
  Dataset missed{.classes = {"any"}};
  std::vector<Detection> wrong;
  std::vector<int> predicted;
  for (const ImageOutcome& outcome : mistakes.images) {
    for (const Detection* one : outcome.found) ++mistakes.confusion[{one->label, one->label}];
    for (const Detection* one : outcome.wrong) {
      wrong.push_back({one->image, 0, one->score, one->box});
      predicted.push_back(one->label);
    }
    ImageRecord& record = missed.images.emplace_back();
    for (const Object* object : outcome.missed) {
      record.objects.push_back({object->box, object->area});
      ++mistakes.confusion[{object->label, Mistakes::kBackground}];
    }
  }
  const auto matches = match_boxes(missed, wrong, std::numeric_limits<int>::max());
  for (const auto [detection, object] : matches.front()) {
    int truth = Mistakes::kBackground;
    if (object) {
      const int image = detection->image;
      truth = mistakes.images[image].missed[object - missed.images[image].objects.data()]->label;
      --mistakes.confusion[{truth, Mistakes::kBackground}];
    }
    ++mistakes.confusion[{truth, predicted[detection - wrong.data()]}];
  }
  std::erase_if(mistakes.confusion, [](const auto& cell) { return cell.second == 0; });
}

}  // namespace

Mistakes find_mistakes(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  Mistakes mistakes{.classes = std::vector<Tradeoff>(dataset.classes.size()),
                    .images = std::vector<ImageOutcome>(dataset.images.size())};
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) mistakes.classes[object.label].objects += !object.crowd;
  }
  const std::vector<std::vector<Match>> matches = match_boxes(dataset, detections, limit);
  ScoreHistogram overall;
  for (std::size_t label = 0; label < matches.size(); ++label) {
    ScoreHistogram own;
    for (const Match& match : matches[label]) {
      own.add(match);
      overall.add(match);
    }
    own.fill(mistakes.classes[label]);
    mistakes.overall.objects += mistakes.classes[label].objects;
  }
  overall.fill(mistakes.overall);
  mistakes.percent = mistakes.overall.suggested.value_or(Tally{50}).percent;

  std::unordered_set<const Object*> found;
  for (const std::vector<Match>& of_class : matches) {
    for (const auto [detection, object] : of_class) {
      if (percent_of(*detection) < mistakes.percent) break;
      ImageOutcome& outcome = mistakes.images[detection->image];
      (object ? outcome.found : outcome.wrong).push_back(detection);
      found.insert(object);
    }
  }
  for (std::size_t image = 0; image < dataset.images.size(); ++image) {
    for (const Object& object : dataset.images[image].objects) {
      if (!object.crowd && !found.contains(&object)) mistakes.images[image].missed.push_back(&object);
    }
  }
  count_confusions(mistakes);
  return mistakes;
}

}  // namespace cairn
