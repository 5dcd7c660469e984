#include "data/dataset.h"

#include <ranges>
#include <set>
#include <tuple>

#include <xxhash.h>

#include "data/text.h"

namespace cairn {
namespace {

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
  std::map<std::string, int> by_name;
  for (const std::string& name : whole.classes) {
    if (!by_name.emplace(parse_class_name(name), by_name.size()).second) reject("data.classes names {} twice", name);
  }
  std::vector<int> labels(part.classes.size(), -1);
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const auto found = by_name.find(part.classes[i]);
    if (found == by_name.end()) continue;
    whole.category_ids[labels[i] = found->second].append_range(part.category_ids[i]);
    if (i < part.skeletons.size()) whole.skeletons.push_back(part.skeletons[i]);
  }

  whole.problems.append_range(std::views::as_rvalue(part.problems));
  whole.broken_images.append_range(part.broken_images);
  std::map<std::string, int> left_out;
  for (ImageRecord& record : part.images) {
    for (Object& object : record.objects) {
      if (labels[object.label] < 0) ++left_out[part.classes[object.label]];
      object.label = labels[object.label];
      whole.has_masks |= object.label >= 0 && object.has_mask();
      whole.has_keypoints |= object.label >= 0 && object.has_keypoints();
      whole.has_densepose |= object.label >= 0 && object.densepose;
    }
    std::erase_if(record.objects, [](const Object& object) { return object.label < 0; });
  }
  if (whole.images.empty()) whole.images.swap(part.images);
  whole.images.append_range(std::views::as_rvalue(part.images));
  for (const auto& [name, count] : left_out) {
    whole.other_classes[name] += count;
    whole.problems.push_back({file, fmt::format("{} of class {}", count, name), "it is not one of the classes"});
  }
}

}  // namespace

bool operator<(const Id& a, const Id& b) {
  const auto key = [](const Id& id) {
    return std::tuple(!id.is_number, id.is_number ? parse_number(id.text, "an id") : 0, std::string_view(id.text));
  };
  return key(a) < key(b);
}

Rect box_around(const Mask& mask) {
  const auto* rle = std::get_if<Rle>(&mask);
  return rle ? bounding_box(*rle) : bounding_box(std::get<std::vector<Polygon>>(mask));
}

double measure_area(const Object& object) {
  if (const auto* rle = std::get_if<Rle>(&object.mask)) return area(*rle);
  if (const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask)) return area(*polygons);
  return object.box.empty() ? 0 : object.box.area();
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

Dataset join_datasets(std::vector<Dataset> parts, const std::vector<Source>& sources,
                      const std::vector<std::string>& classes) {
  Dataset whole{.classes = classes.empty() ? gather_classes(parts) : classes,
                .is_voc = std::ranges::all_of(parts, &Dataset::is_voc)};
  whole.category_ids.resize(whole.classes.size());
  const bool has_ids = std::ranges::any_of(
      parts, [](const Dataset& part) { return !std::ranges::all_of(part.category_ids, &std::vector<Id>::empty); });
  std::vector<Problem> without_mask;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const fs::path& file = sources[i].annotations;
    const auto objects = parts[i].images | std::views::transform(&ImageRecord::objects) | std::views::join;
    const auto lacks_mask = [](const Object& object) { return object.trainable() && !object.has_mask(); };
    if (const auto count = std::ranges::count_if(objects, lacks_mask)) {
      without_mask.push_back({file, fmt::format("{} of the objects", count), "no mask, so left out by mask models"});
    }
    for (ImageRecord& record : parts[i].images) record.source = static_cast<int>(i);
    join_source(whole, parts[i], file);
    whole.is_listed |= !sources[i].list.empty();
  }
  if (whole.has_masks) whole.problems.append_range(std::views::as_rvalue(without_mask));
  if (!has_ids) {
    for (std::size_t i = 0; i < whole.classes.size(); ++i) whole.category_ids[i] = {{std::to_string(i + 1), true}};
  }
  return whole;
}

std::uint64_t fingerprint(const Dataset& dataset) {
  std::uint64_t hash = 0;  // of values without padding
  const auto add = [&](const auto& value) { hash = XXH3_64bits_withSeed(&value, sizeof value, hash); };
  const auto add_all = [&](const auto& all) {
    hash = XXH3_64bits_withSeed(all.data(), all.size() * sizeof all[0], hash);
  };
  for (const std::string& name : dataset.classes) add_all(name);
  for (const ImageRecord& record : dataset.images) {
    add_all(record.path.filename().string());
    add(record.size);
    for (const Object& object : record.objects) {
      if (!object.trainable()) continue;
      add(object.label);
      add(object.box);
      if (object.has_keypoints()) add_all(object.keypoints);
      if (object.densepose) {
        add_all(object.densepose->samples);
        for (const Rle& mask : object.densepose->masks) add_all(mask.counts);
      }
      if (const auto* rle = std::get_if<Rle>(&object.mask)) add_all(rle->counts);
      if (const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask)) {
        for (const Polygon& polygon : *polygons) add_all(polygon);
      }
    }
  }
  return hash;
}

}  // namespace cairn
