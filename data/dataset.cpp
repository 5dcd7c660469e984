#include "data/dataset.h"

#include <map>
#include <ranges>
#include <set>
#include <tuple>

#include <xxhash.h>

#include "data/formats/source.h"
#include "data/text.h"

namespace cairn {
namespace {

// Stops where the boxes, taken together, look as if they follow another convention than their format's.
void check_box_convention(const Dataset& part, const fs::path& file) {
  constexpr int kEnoughToTell = 5;
  constexpr double kSlack = 2;  // pixels by which honest boxes overshoot
  int total = 0;
  int dropped = 0;
  int fractions = 0;
  int overshooting = 0;
  int fit_as_corners = 0;
  for (const ImageRecord& record : part.images) {
    const auto fits = [&](double x, double y) {
      return x <= record.size.width + kSlack && y <= record.size.height + kSlack;
    };
    for (const Object& object : record.objects) {
      const Rect& box = object.box;
      const Rect stated = part.is_voc ? box : Rect{box.x0, box.y0, box.width(), box.height()};
      ++total;
      dropped += object.dropped;
      fractions += std::max({stated.x0, stated.y0, stated.x1, stated.y1}) <= 1 && std::min(stated.x1, stated.y1) > 0;
      overshooting += !fits(box.x1, box.y1);
      fit_as_corners += !stated.empty() && fits(stated.x1, stated.y1);
    }
  }
  const auto is_most = [&](int count) { return 2 * count > total && count >= std::min(total, kEnoughToTell); };
  const char* expected =
      part.is_voc ? "VOC's boxes are corners in pixels" : "COCO's are [x, y, width, height] in pixels";
  const auto stop = [&](int count, std::string_view symptom, std::string_view guess) {
    reject("{}: {} of {} boxes {}. They may be {}, but {}", file.string(), count, total, symptom, guess, expected);
  };
  if (is_most(fractions)) stop(fractions, "are at most one pixel large", "fractions of the image (0-1)");
  // Corners that are read as a size leave the image only where the object is right of the middle or below it.
  if (!part.is_voc && overshooting >= kEnoughToTell && 3 * overshooting > total && fit_as_corners >= 0.9 * total) {
    stop(overshooting, "leave their image", "corners [x0, y0, x1, y1]");
  }
  if (is_most(dropped)) {
    stop(dropped, "are empty or outside their image",
         part.is_voc ? "a corner and a size, or meant for larger images" : "corners, or meant for larger images");
  }
}

std::vector<std::string> gather_classes(const std::vector<Dataset>& parts) {
  std::vector<std::string> classes;
  std::set<std::string> seen;
  for (const Dataset& part : parts) {
    const auto first = std::ssize(classes);
    for (const std::string& name : part.classes) {
      if (seen.insert(name).second) classes.push_back(name);
    }
    if (part.is_voc) std::sort(classes.begin() + first, classes.end());
  }
  if (std::ranges::all_of(parts, &Dataset::is_voc)) std::ranges::sort(classes);
  return classes;
}

// Moves a source's images into `whole`, under the labels that their classes' names have there.
void join_source(Dataset& whole, Dataset& part, const fs::path& file) {
  std::map<std::string_view, int> by_name;
  for (const std::string& name : whole.classes) {
    if (!by_name.emplace(name, by_name.size()).second) reject("data.classes names {} twice", name);
  }
  std::vector<int> labels(part.classes.size(), -1);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto found = by_name.find(part.classes[i]);
    if (found == by_name.end()) continue;
    std::vector<Id>& ids = whole.category_ids[labels[i] = found->second];
    ids.append_range(part.category_ids[i]);
    if (i < part.skeletons.size()) whole.skeletons.push_back(part.skeletons[i]);
  }

  whole.problems.append_range(std::views::as_rvalue(part.problems));
  std::map<std::string, int> left_out;
  for (ImageRecord& record : part.images) {
    for (Object& object : record.objects) {
      if (labels[object.label] < 0) ++left_out[part.classes[object.label]];
      object.label = labels[object.label];
      whole.has_masks |= object.label >= 0 && object.has_mask();
      whole.has_keypoints |= object.label >= 0 && object.has_keypoints();
      whole.has_charts |= object.label >= 0 && object.chart;
    }
    std::erase_if(record.objects, [](const Object& object) { return object.label < 0; });
    whole.images.push_back(std::move(record));
  }
  for (const auto& [name, count] : left_out) {
    whole.other_classes[name] += count;
    whole.problems.push_back({file, fmt::format("{} of class {}", count, name), "it is not one of the classes"});
  }
}

int count_without_mask(const Dataset& part) {
  int count = 0;
  for (const ImageRecord& record : part.images) {
    for (const Object& object : record.objects) count += object.trainable() && !object.has_mask();
  }
  return count;
}

class Hasher {
 public:
  // For values without padding.
  template <class T>
  void add(const T& value) {
    add_bytes(&value, sizeof value);
  }

  template <class Range>
  void add_all(const Range& range) {
    add_bytes(range.data(), range.size() * sizeof *range.data());
  }

  std::uint64_t hash() const { return hash_; }

 private:
  void add_bytes(const void* bytes, std::size_t size) { hash_ = XXH3_64bits_withSeed(bytes, size, hash_); }

  std::uint64_t hash_ = 0;
};

}  // namespace

bool operator<(const Id& a, const Id& b) {
  const auto key = [](const Id& id) {
    return std::tuple(!id.is_number, id.is_number ? parse_number(id.text, "an id") : 0, std::string_view(id.text));
  };
  return key(a) < key(b);
}

std::string describe(const Problem& problem) {
  return fmt::format("{}: {}: {}", problem.file.string(), problem.object, problem.cause);
}

std::vector<std::string> describe(std::string_view kind, const std::vector<Problem>& problems, std::size_t most) {
  std::vector<std::string> lines(std::min(problems.size(), most));
  for (std::size_t i = 0; i < lines.size(); ++i) lines[i] = fmt::format("{}: {}", kind, describe(problems[i]));
  if (problems.size() > most)
    lines.push_back(fmt::format("{}: {} more, which cairn check lists", kind, problems.size() - most));
  return lines;
}

Dataset load_dataset(const std::vector<Source>& sources, const std::vector<std::string>& classes) {
  Errors errors;
  std::vector<Dataset> parts;
  for (const Source& source : sources) {
    errors.attempt([&] {
      std::error_code ignored;
      const fs::path& path = source.annotations;
      if (lower_case(path.extension().string()) == ".xml") reject("{}: give the folder of XML files", path.string());
      parts.push_back(fs::is_directory(path, ignored) ? read_voc(source, errors) : read_coco(source, errors));
      check_box_convention(parts.back(), path);
    });
  }
  for (const Dataset& part : parts) {
    for (const Problem& problem : part.problems) errors.note("left out: " + describe(problem));
  }
  errors.throw_if_any();
  return join_datasets(std::move(parts), sources, classes);
}

Dataset join_datasets(std::vector<Dataset> parts, const std::vector<Source>& sources,
                      const std::vector<std::string>& classes) {
  Dataset whole{.classes = classes.empty() ? gather_classes(parts) : classes,
                .is_voc = std::ranges::all_of(parts, &Dataset::is_voc)};
  whole.category_ids.resize(whole.classes.size());
  std::vector<Problem> without_mask;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const fs::path& file = sources[i].annotations;
    if (const int count = count_without_mask(parts[i])) {
      without_mask.push_back({file, fmt::format("{} of the objects", count), "no mask, so left out by mask models"});
    }
    join_source(whole, parts[i], file);
    whole.is_listed |= !sources[i].list.empty();
  }
  if (whole.has_masks) whole.problems.append_range(std::views::as_rvalue(without_mask));
  if (whole.is_voc) {
    for (std::size_t i = 0; i < whole.classes.size(); ++i) whole.category_ids[i] = {{std::to_string(i + 1), true}};
  }
  return whole;
}

std::uint64_t fingerprint(const Dataset& dataset) {
  Hasher hasher;
  for (const std::string& name : dataset.classes) hasher.add_all(name);
  for (const ImageRecord& record : dataset.images) {
    hasher.add_all(record.path.filename().string());
    hasher.add(record.size);
    for (const Object& object : record.objects) {
      if (!object.trainable()) continue;
      hasher.add(object.label);
      hasher.add(object.box);
      if (object.has_keypoints()) hasher.add_all(object.keypoints);
      if (object.chart) {
        hasher.add_all(object.chart->samples);
        for (const Rle& mask : object.chart->masks) hasher.add_all(mask.counts);
      }
      if (const auto* rle = std::get_if<Rle>(&object.mask)) hasher.add_all(rle->counts);
      if (const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask)) {
        for (const Polygon& polygon : *polygons) hasher.add_all(polygon);
      }
    }
  }
  return hasher.hash();
}

}  // namespace cairn
