#include "data/score/doubts.h"

#include <map>
#include <ranges>

#include <fmt/format.h>

#include "data/names.h"

namespace cairn {
namespace {

double box_iou(const Rect& a, const Rect& b) {
  const double shared = shared_area(a, b);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

// Ways in which tools write a box other than as a corner and a size in pixels, each with the box that was then meant.
struct BoxSlip {
  std::string_view guess;
  Rect (*meant)(const Rect& read, Size image);
};

constexpr std::array<BoxSlip, 5> kBoxSlips{{
    {"y may be counted from the bottom",
     [](const Rect& box, Size image) { return Rect{box.x0, image.height - box.y1, box.x1, image.height - box.y0}; }},
    {"x and y may be swapped", [](const Rect& box, Size) { return Rect{box.y0, box.x0, box.y1, box.x1}; }},
    {"the boxes may be corners [x0, y0, x1, y1]",
     [](const Rect& box, Size) { return Rect{box.x0, box.y0, box.width(), box.height()}; }},
    {"the boxes may start with their centre",
     [](const Rect& box, Size) {
       return Rect{box.x0 - box.width() / 2, box.y0 - box.height() / 2, box.x0 + box.width() / 2,
                   box.y0 + box.height() / 2};
     }},
    {"the boxes may be fractions of the image (0-1)",
     [](const Rect& box, Size image) {
       return Rect{box.x0 * image.width, box.y0 * image.height, box.x1 * image.width, box.y1 * image.height};
     }},
}};

// Nothing where the mask fits its box, which may be the larger if the object is partly hidden.
std::optional<std::string_view> mask_against_box(const Object& object, Size image) {
  constexpr double kLeastSide = 4;  // below it, rounding alone parts the two
  constexpr double kFits = 0.7;
  const Rect& box = object.box;
  if (!object.has_mask() || std::min(box.width(), box.height()) < kLeastSide) return std::nullopt;
  const Rect around = box_around(object.mask);
  if (around.empty() || box_iou(box, around) >= 0.5) return std::nullopt;
  if (const auto* rle = std::get_if<Rle>(&object.mask)) {
    const Rect by_rows = bounding_box(Rle{{rle->size.height, rle->size.width}, rle->counts});
    if (box_iou(box, {by_rows.y0, by_rows.x0, by_rows.y1, by_rows.x1}) > kFits) {
      return "the RLE may be in row order, where COCO's runs down the columns";
    }
  } else if (std::max(around.x1, around.y1) <= 1.01) {
    return "the polygons may be fractions of the image (0-1), where COCO's are in pixels";
  }
  for (const BoxSlip& slip : kBoxSlips) {
    if (box_iou(slip.meant(box, image), around) > kFits) return slip.guess;
  }
  if (image != Size{} && box_iou(clip(box, image), clip(around, image)) >= 0.5) return std::nullopt;
  if (2 * shared_area(box, around) >= around.area()) return std::nullopt;
  return "they may be meant for images of another size";
}

// The area may be the mask's or the box's, and without a mask that of a thin object.
bool has_impossible_area(const Object& object) {
  const double most = (object.box.width() + 1) * (object.box.height() + 1);
  if (object.area > 1.5 * most) return true;
  if (object.area > most / 4 || most < 64) return false;
  return object.area < measure_area(object) / (object.has_mask() ? 4 : 50);
}

// How many objects or images show something, and the first image that does.
struct Tally {
  int count = 0;
  std::size_t first = SIZE_MAX;

  void add(std::size_t image, int more = 1) {
    count += more;
    if (more > 0) first = std::min(first, image);
  }
};

enum Symptom {
  kObjects,
  kShapes,
  kMasks,
  kImpossibleArea,
  kCrowds,
  kIgnored,
  kReversed,
  kRepeated,
  kTwoClasses,
  kTurned,
  kSymptoms
};

struct Findings {
  std::size_t stride = 1;  // between the images whose masks and areas were looked at
  std::array<Tally, kSymptoms> tallies;
  std::map<std::string_view, Tally> masks;  // away from their boxes, by the likely cause
};

// Sorted by their left edges, boxes that are all but the same lie next to each other.
void find_repeats(const ImageRecord& record, std::size_t image, std::vector<const Object*>& sorted, Findings& found) {
  constexpr std::size_t kNeighbours = 8;
  constexpr double kSame = 0.95;
  sorted.clear();
  for (const Object& object : record.objects) {
    if (object.trainable()) sorted.push_back(&object);
  }
  std::ranges::sort(sorted, {},
                    [](const Object* one) { return std::tuple(one->box.x0, one->box.y0, one->label, one); });
  for (std::size_t at = 1; at < sorted.size(); ++at) {
    const Object& object = *sorted[at];
    std::optional<Symptom> symptom;
    for (std::size_t before = at - std::min(at, kNeighbours); before < at && symptom != kRepeated; ++before) {
      const Object& other = *sorted[before];
      // Two rods that cross have one box.
      if (box_iou(object.box, other.box) < kSame ||
          (object.has_mask() && other.has_mask() && object.mask != other.mask))
        continue;
      symptom = object.label == other.label ? kRepeated : kTwoClasses;
    }
    if (symptom) found.tallies[*symptom].add(image);
  }
}

Findings examine(const Dataset& dataset) {
  constexpr std::size_t kSampledImages = 10'000;
  Findings all{1 + dataset.images.size() / kSampledImages};
#pragma omp parallel
  {
    Findings found;
    std::vector<const Object*> sorted;
#pragma omp for schedule(dynamic, 256) nowait
    for (std::size_t image = 0; image < dataset.images.size(); ++image) {
      const ImageRecord& record = dataset.images[image];
      found.tallies[kTurned].add(image, record.is_turned_on_trust && !record.objects.empty());
      found.tallies[kCrowds].add(image, static_cast<int>(std::ranges::count(record.objects, true, &Object::crowd)));
      find_repeats(record, image, sorted, found);
      for (const Object* object : sorted) {
        found.tallies[kObjects].add(image);
        found.tallies[kIgnored].add(image, object->difficult && !dataset.is_voc);
        found.tallies[kReversed].add(image, object->mend == Mend::reversed);
        if (image % all.stride != 0) continue;
        found.tallies[kShapes].add(image);
        found.tallies[kMasks].add(image, object->has_mask());
        if (const auto cause = mask_against_box(*object, record.size)) {
          found.masks[*cause].add(image);
        } else {
          found.tallies[kImpossibleArea].add(image, has_impossible_area(*object));
        }
      }
    }
#pragma omp critical
    {
      for (auto [sum, tally] : std::views::zip(all.tallies, found.tallies)) sum.add(tally.first, tally.count);
      for (const auto& [cause, tally] : found.masks) all.masks[cause].add(tally.first, tally.count);
    }
  }
  return all;
}

std::string first_image(const Dataset& dataset, const Tally& tally) {
  const ImageRecord& record = dataset.images[tally.first];
  return !record.name.empty() ? record.name : !record.path.empty() ? record.path.string() : "image " + record.id.text;
}

// Where at least `least` masks, and one in `parts`, are affected.
std::optional<std::string> describe_masks(const Dataset& dataset, const Findings& found, int least, int parts) {
  int count = 0;
  for (const Tally& tally : found.masks | std::views::values) count += tally.count;
  const int total = found.tallies[kMasks].count;
  if (count < least || count < total / parts) return std::nullopt;
  const auto& [cause, tally] =
      *std::ranges::max_element(found.masks, {}, [](auto& entry) { return entry.second.count; });
  return fmt::format("{} of {} {}masks contradict their boxes, as in {}: {}", count, total,
                     found.stride > 1 ? "sampled " : "", first_image(dataset, tally), cause);
}

}  // namespace

std::vector<std::string> doubts_about(const Dataset& dataset) {
  constexpr int kRare = 200;  // even curated sets have a stray mask or area in this many
  const Findings found = examine(dataset);
  const int objects = found.tallies[kObjects].count;
  const int shapes = found.tallies[kShapes].count;
  std::vector<std::string> lines;
  if (const auto masks = describe_masks(dataset, found, 1, kRare))
    lines.push_back(*masks + ". Both are taken as they stand");
  const auto tell = [&](Symptom symptom, std::string_view what, std::string_view outcome, int least = 1) {
    const Tally& tally = found.tallies[symptom];
    if (tally.count < std::max(least, 1)) return;
    std::string whole = fmt::format("{} objects", objects);
    if (symptom == kTurned) whole = fmt::format("{} images", dataset.images.size());
    if (symptom == kImpossibleArea && found.stride > 1) whole = fmt::format("{} sampled objects", shapes);
    lines.push_back(
        fmt::format("{} of {} {}, as in {}. {}", tally.count, whole, what, first_image(dataset, tally), outcome));
  };
  tell(kImpossibleArea, "have an \"area\" that their shape cannot have",
       "It is used as it stands, so APs, APm, APl and keypoint AP are wrong: remove it to have it worked out",
       shapes / kRare);
  if (const int crowds = found.tallies[kCrowds].count; crowds > objects) {
    lines.push_back(
        fmt::format("{} of {} objects are crowds. They are neither trained on nor scored: set \"iscrowd\" to 0 where "
                    "each is one object",
                    crowds, crowds + objects));
  }
  tell(kIgnored, "have an \"ignore\" flag or the like",
       "They are trained on and scored, as in pycocotools: set \"iscrowd\" to have them ignored");
  tell(kReversed, "have reversed corners", "Each is read as the box between them");
  tell(kRepeated, "are given twice",
       "Both are kept, which training bears, but a score counts the duplicate as missed: remove it");
  tell(kTwoClasses, "have the box of an object of another class",
       "Both are kept, and the model is taught both classes");
  tell(kTurned, "are turned by an EXIF orientation that no stated size confirms",
       "The labels are taken to describe the upright image: see that they do with cairn check --draw");
  return lines;
}

std::optional<std::string> masks_against_boxes(const Dataset& dataset) {
  return describe_masks(dataset, examine(dataset), 3, 4);
}

std::vector<std::string> doubts_about(const Dataset& dataset, std::span<const Detection> detections) {
  constexpr std::size_t kImages = 200;  // tell enough
  constexpr std::size_t kMostInImage = 200;
  const std::size_t stride = 1 + dataset.images.size() / kImages;
  std::map<int, std::vector<const Detection*>> sample;
  for (const Detection& detection : detections) {
    if (detection.image % stride == 0) sample[detection.image].push_back(&detection);
  }

  // Each object is given to the surest detection on it, of whatever class.
  int found_as_read = 0;
  std::array<int, kBoxSlips.size()> found_otherwise{};
  std::map<int, std::map<int, int>> classes_under;  // by the detections' class, and then the objects'
  for (auto& [image, found] : sample) {
    const ImageRecord& record = dataset.images[image];
    std::ranges::stable_sort(found, std::greater(), &Detection::score);
    found.resize(std::min(found.size(), kMostInImage));
    for (const Object& object : record.objects | std::views::take(kMostInImage)) {
      const auto lies_on_it = [&](const Rect& box) { return box_iou(box, object.box) >= 0.7; };
      if (const auto surest = std::ranges::find_if(found, lies_on_it, &Detection::box); surest != found.end()) {
        ++found_as_read;
        ++classes_under[(*surest)->label][object.label];
      }
      for (auto [slip, count] : std::views::zip(kBoxSlips, found_otherwise)) {
        count += std::ranges::any_of(found, lies_on_it, [&](auto* one) { return slip.meant(one->box, record.size); });
      }
    }
  }

  std::vector<std::string> lines;
  if (const auto* best = std::ranges::max_element(found_otherwise); *best > 2 * found_as_read + 1) {
    lines.push_back(
        fmt::format("the detections miss most objects: {}. They are scored as [x, y, width, height] in pixels",
                    kBoxSlips[best - found_otherwise.begin()].guess));
  }
  int confused = 0;
  std::vector<std::string> pairs;
  for (const auto& [label, counts] : classes_under) {
    const auto [truth, count] = *std::ranges::max_element(counts, {}, [](auto& entry) { return entry.second; });
    const int total = std::ranges::fold_left(counts | std::views::values, 0, std::plus());
    if (truth == label || 5 * count < 4 * total) continue;
    confused += count;
    pairs.push_back(fmt::format("{} on {}", dataset.classes[label], dataset.classes[truth]));
  }
  if (confused >= 3 && 3 * confused >= found_as_read) {
    lines.push_back(
        fmt::format("the detections lie on objects of other classes ({}): their category ids may be shifted, "
                    "or in another order. They are scored as they stand",
                    some_of(pairs)));
  }
  return lines;
}

}  // namespace cairn
