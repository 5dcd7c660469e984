#include "data/formats/slips.h"

#include <ranges>
#include <set>

#include <fmt/format.h>

#include "data/formats/source.h"
#include "data/image/image.h"
#include "data/names.h"
#include "data/score/doubts.h"
#include "data/text.h"

namespace cairn {
namespace {

using Lines = std::vector<std::string>;

struct ClassName {
  std::string name;
  int objects = 0;
  bool is_trained = false;
  std::string key = class_key(name);
};

bool is_latin(char letter) { return letter >= 'a' && letter <= 'z'; }

// The length of the word that holds the key's letter `at`. In "type_b" and "typeB", b is a word.
std::size_t word_length(const ClassName& one, std::size_t at) {
  std::string words;
  for (const char letter : one.name) {
    if (letter >= 'A' && letter <= 'Z' && !words.empty() && is_latin(words.back())) words += ' ';
    words += letter;
  }
  std::size_t end = 0;
  std::ranges::replace_if(words, [](char letter) { return letter == '_' || letter == '-'; }, ' ');
  for (const auto word : words | std::views::split(' ')) {
    const std::string key = class_key(std::string_view(word));
    if ((end += key.size()) > at) return std::ranges::count_if(key, is_latin);
  }
  return 0;
}

// Whether one letter is added, changed or swapped with the next, as by a slip of the hand. Short words are often one
// letter from another, as cat and car or bear and pear are, so the shorter the word, the rarer its class must be.
bool is_misspelling(const ClassName& longer, const ClassName& shorter) {
  const std::string_view a = longer.key;
  const std::string_view b = shorter.key;
  const std::size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  const bool is_added = a.size() == b.size() + 1;
  if (a.size() > b.size() + 1 || at == a.size() || !is_latin(a[at]) || (!is_added && !is_latin(b[at]))) return false;
  const bool is_swapped = !is_added && at + 1 < a.size() && a[at] == b[at + 1] && a[at + 1] == b[at];
  const std::size_t rest = at + (is_swapped ? 2 : 1);
  if (a.substr(rest) != b.substr(rest - is_added)) return false;
  const std::size_t length = word_length(longer, at);
  const bool is_plural = is_added && a[at] == 's' && rest == a.size();
  const bool is_doubled = is_added && at > 0 && a[at] == a[at - 1];
  if (length >= 6 || (length >= 3 && is_swapped) || (length >= 4 && (is_plural || is_doubled))) return true;
  const auto [fewer, more] = std::minmax(longer.objects, shorter.objects);
  return length >= 4 && 3 * fewer <= more;
}

void find_similar_classes(const Dataset& train, const Dataset* val, Lines& lines) {
  constexpr std::size_t kMostClasses = 300;  // larger vocabularies are curated, and full of near neighbours
  constexpr std::size_t kMostLines = 20;
  std::map<std::string, ClassName> by_name;
  for (const Dataset* dataset : {&train, val}) {
    if (dataset == nullptr) continue;
    const std::vector<int> counts = count_by_class(*dataset);
    for (const auto [name, count] : std::views::zip(dataset->classes, counts)) {
      by_name.try_emplace(name, name, 0, true).first->second.objects += count;
    }
    for (const auto& [name, count] : dataset->other_classes)
      by_name.try_emplace(name, name).first->second.objects += count;
  }
  auto names = by_name | std::views::values | std::ranges::to<std::vector>();
  std::ranges::stable_sort(names, {},
                           [](const ClassName& one) { return std::pair(one.key.size(), std::string_view(one.key)); });

  std::size_t told = 0;
  const auto tell = [&](const ClassName& one, const ClassName& other, std::string_view how) {
    if ((!one.is_trained && !other.is_trained) || ++told > kMostLines) return;
    const std::string outcome = one.is_trained && other.is_trained ? "They are trained as two classes"
                                                                   : fmt::format("Objects of \"{}\" are left out",
                                                                                 (one.is_trained ? other : one).name);
    lines.push_back(fmt::format(
        R"(the classes "{}" ({} objects) and "{}" ({}) differ only {}. {}: if they are one, rename it in the labels)",
        one.name, one.objects, other.name, other.objects, how, outcome));
  };
  for (std::size_t i = 1; i < names.size(); ++i) {
    // Single letters are characters to be read, whose case matters.
    const bool is_letter = std::ranges::count_if(names[i].key, [](char byte) { return (byte & 0xC0) != 0x80; }) == 1;
    if (names[i].key == names[i - 1].key && !is_letter) tell(names[i - 1], names[i], "in case or spacing");
    for (std::size_t j = 0; j < i && names.size() <= kMostClasses; ++j) {
      if (is_misspelling(names[i], names[j])) tell(names[j], names[i], "by one letter");
    }
  }
  if (told > kMostLines) lines.push_back(fmt::format("{} more pairs of classes have such names", told - kMostLines));
}

void find_missing_classes(const Dataset& train, const Dataset* val, Lines& lines) {
  const std::vector<int> annotated = count_by_class(train);
  const std::vector<int> trainable = count_trainable(train);
  const std::vector<int> scored = val != nullptr ? count_trainable(*val) : trainable;
  Lines absent;
  Lines unusable;
  Lines unscored;
  for (const auto [label, name] : std::views::enumerate(train.classes)) {
    if (trainable[label] == 0) (annotated[label] == 0 ? absent : unusable).push_back(name);
    if (trainable[label] > 0 && scored[label] == 0) unscored.push_back(name);
  }
  Lines val_only;
  for (const auto& name : (val != nullptr ? *val : train).other_classes | std::views::keys) {
    if (!train.other_classes.contains(name)) val_only.push_back(name);
  }
  const auto tell = [&](const Lines& names, std::string_view what, std::string_view outcome) {
    if (!names.empty()) lines.push_back(fmt::format("{}: {}. {}", what, some_of(names), outcome));
  };
  const bool shifts_ids = !annotated.empty() && annotated[0] == 0 && !train.is_voc;
  tell(absent, "data.train has no object of these classes",
       fmt::format("The model keeps a place for them, and never finds them{}",
                   shifts_ids ? ". Detections from a tool that drops them will have shifted category ids" : ""));
  tell(unusable, "data.train has only crowds (\"iscrowd\") or dropped boxes of these classes", "They are never learnt");
  tell(val_only, "only data.val has these classes", "They are neither learnt nor scored");
  tell(unscored, "data.val has no object of these classes", "They are trained on, and left out of the scores");
}

void count_empty_images(const DataOptions& options, const Dataset& train, Lines& lines) {
  Lines names;
  for (const ImageRecord& image : train.images) {
    if (image.objects.empty()) names.push_back(image.name);
  }
  if (names.empty()) return;
  lines.push_back(fmt::format(
      "{} of the {} images of data.train have no labels, such as {}. {}", names.size(), train.images.size(), names[0],
      options.skip_empty ? "data.skip_empty leaves them out"
                         : "They are trained on as background: if they are not labelled yet, set data.skip_empty"));
}

// Images that lie beside those in use, and that no annotation names. A list leaves images out on purpose.
void find_unannotated_images(const DataOptions& options, const Dataset& train, const Dataset* val, Lines& lines) {
  std::map<std::string_view, bool> folders;  // whether to look there
  std::unordered_set<std::string> known;
  for (const auto& [sources, dataset] : {std::pair(&options.train, &train), std::pair(&options.val, val)}) {
    if (dataset == nullptr) continue;
    for (const fs::path& image : dataset->broken_images) known.insert(image);
    std::vector<const Format*> formats;
    if (dataset->has_masks)
      formats.assign_range(*sources | std::views::transform([](auto& one) { return &format_of(one); }));
    for (const ImageRecord& image : dataset->images) {
      const Source& source = sources->at(image.source);
      const std::string_view path = image.path.native();
      const bool is_whole = !source.begun_with && (source.list.empty() || !source.other_list.empty());
      folders.try_emplace(path.substr(0, path.rfind('/') + 1), true).first->second &= is_whole;
      known.emplace(path);
      if (dataset->has_masks)
        known.insert(formats[image.source]->annotation_file(source, image));  // it may be an image
    }
  }
  Lines names;
  for (const auto& [folder, is_whole] : folders) {
    if (!is_whole || !is_folder(folder)) continue;
    for (const fs::path& name : list_folder(folder)) {
      const std::string path = std::string(folder) + name.string();
      if (!known.contains(path) && has_image_extension(name)) names.push_back(path);
    }
  }
  if (names.empty()) return;
  lines.push_back(
      fmt::format("{} images in the data's folders have no labels, not even empty ones, such as {}. They are not used",
                  names.size(), names[0]));
}

}  // namespace

std::vector<std::string> find_slips(const DataOptions& options, const Dataset& train, const Dataset* val) {
  Lines lines;
  find_similar_classes(train, val, lines);
  find_missing_classes(train, val, lines);
  count_empty_images(options, train, lines);
  find_unannotated_images(options, train, val, lines);
  for (const std::string& doubt : doubts_about(train)) lines.push_back("data.train: " + doubt);
  if (val == nullptr) return lines;
  for (const std::string& doubt : doubts_about(*val)) lines.push_back("data.val: " + doubt);
  return lines;
}

std::vector<std::string> describe(const SharedImages& shared, const Dataset& val) {
  Lines lines;
  const auto tell = [&](std::size_t count, std::string_view what) {
    if (count > 0) lines.push_back(fmt::format("{} of the {} images of data.val {}", count, val.images.size(), what));
  };
  tell(shared.twins.size(), "are also in data.train, so scores will be too high");
  if (!shared.copies.empty()) {
    tell(shared.copies.size(),
         fmt::format("are named as copies of images of data.train, as {} and {} are. They are scored, and scores may "
                     "be too high",
                     shared.copies[0].first.filename().string(), shared.copies[0].second.filename().string()));
  }
  return lines;
}

}  // namespace cairn
