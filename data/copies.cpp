#include "data/copies.h"

#include <numeric>
#include <ranges>
#include <set>
#include <unordered_map>

#include <fmt/format.h>
#include <xxhash.h>

#include "data/errors.h"
#include "data/names.h"
#include "data/text.h"
#include "engine/io/output.h"

namespace cairn {
namespace {

using Words = std::span<const std::string>;

constexpr const char* kDigits = "0123456789";

bool is_number(const std::string& word) { return word.find_first_not_of(kDigits) == std::string::npos; }

bool has_digit(Words words) {
  return std::ranges::any_of(words, [](const auto& word) { return word.find_first_of(kDigits) != std::string::npos; });
}

// A word that file managers and augmenters add, such as "copy" or "rot90".
bool marks_copy(std::string_view word) {
  static const auto kMarks =
      std::string_view(
          "aug augment augmented augmentation orig original copy copie copia kopie dup duplicate 副本 копия "
          "flip flipped hflip vflip fliph flipv fliplr flipud horizontal vertical mirror mirrored rot rotate rotated "
          "rotation shear sheared shift shifted crop cropped zoom zoomed scale scaled resize resized bright brighter "
          "brightness dark darker contrast gamma hue saturation jitter gray grey grayscale blur blurred noise noisy "
          "jpg jpeg png bmp tif tiff webp") |
      std::views::split(' ') | std::views::transform([](auto mark) { return std::string_view(mark); }) |
      std::ranges::to<std::set>();
  return kMarks.contains(word.substr(0, word.find_last_not_of(kDigits) + 1));
}

std::string joined(Words words) { return fmt::format("{}", fmt::join(words, "_")); }

// The words without the marks of a copy. A number after a mark may count the copies or the photographs.
std::string without_marks(Words words) {
  if (words.size() > 2 && words[0] == "copy" && words[1] == "of") words = words.subspan(2);
  if (words.size() > 2 && words[0].starts_with("aug") && is_number(words[1])) words = words.subspan(2);
  std::vector<std::string> kept;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const bool follows_mark = at > 0 && marks_copy(words[at - 1]) && !kept.empty();
    const bool is_detail = word == "h" || word == "v" || word == "lr" || word == "ud" ||
                           (is_number(word) && word.size() <= (has_digit(kept) ? 3U : 1U));
    if (!marks_copy(word) && !(follows_mark && is_detail)) kept.push_back(word);
  }
  return kept.empty() ? joined(words) : joined(kept);
}

struct CopyName {
  explicit CopyName(const fs::path& image) : folder((image.parent_path() / "").string()) {
    const std::string whole = folded(image.stem().string());
    const std::string stem = whole.substr(0, whole.find(".rf."));  // Roboflow adds a hash for each copy
    const auto is_letter = [](unsigned char byte) { return byte >= 0x80 || std::isalnum(byte) != 0; };
    for (auto at = stem.begin(); (at = std::find_if(at, stem.end(), is_letter)) != stem.end();) {
      at += std::ssize(words.emplace_back(at, std::find_if_not(at, stem.end(), is_letter)));
    }
    base = words.empty() ? stem : without_marks(words);
    is_marked = marks_copy(folded(image.parent_path().filename().string())) || stem != whole ||
                (!words.empty() && base != joined(words));
    is_numbered = stem.ends_with(')') && !words.empty() && words.back().size() == 1;
  }

  // Whether this is a copy of an image beside it whose name is its first words. cat_7 is no copy of cat, but
  // img12_mosaic is one of img12.
  bool extends(std::size_t count) const {
    return has_digit(Words(words).first(count)) || marks_copy(words[count]) ||
           (is_numbered && count + 1 == words.size());
  }

  std::string folder;
  std::vector<std::string> words;
  std::string base;
  bool is_marked = false;
  bool is_numbered = false;  // as "cat (2)"
};

class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parents_(count) { std::ranges::iota(parents_, 0); }

  int find(int item) {
    while (parents_[item] != item) item = parents_[item] = parents_[parents_[item]];
    return item;
  }
  void join(int one, int other) { parents_[find(one)] = find(other); }

 private:
  std::vector<int> parents_;
};

// The base 64 of a LabelMe file's image, without the labels around it.
std::string embedded_text(const fs::path& path) {
  constexpr std::string_view kKey = R"("imageData")";
  const std::string text = read_file(path);
  const std::size_t key = text.find(kKey);
  const std::size_t start = key == std::string::npos ? key : text.find('"', key + kKey.size());
  return start == std::string::npos ? text : text.substr(start, text.find('"', start + 1) - start);
}

// Each round reads more of the files that are still alike: the length, the end, and then all.
std::vector<int> find_twins(std::span<const ImageRecord* const> images) {
  constexpr std::size_t kTailBytes = 4096;
  std::vector<int> twins(images.size());
  std::ranges::iota(twins, 0);
  std::vector<int> alike = twins;
  std::vector<std::uint64_t> hashes(images.size());
  for (int round = 0; round < 3; ++round) {
    std::vector<char> readable(alike.size());
    Errors().attempt_each(alike.size(), [&](std::size_t at) {
      const ImageRecord& image = *images[alike[at]];
      std::error_code error;
      const auto length = fs::file_size(image.path, error);
      if (error) return;
      const std::string bytes = has_extension(image.path, ".json") ? embedded_text(image.path)
                                : round == 0 ? fmt::format("{} {} {}", length, image.size.width, image.size.height)
                                : round == 1 ? read_tail(image.path, kTailBytes)
                                : length > kTailBytes ? read_file(image.path)
                                                      : "";
      hashes[alike[at]] = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hashes[alike[at]]);
      readable[at] = true;
    });
    std::unordered_map<std::uint64_t, int> counts;
    std::vector<int> rest;
    for (const auto [image, is_readable] : std::views::zip(alike, readable)) counts[hashes[image]] += is_readable;
    for (const auto [image, is_readable] : std::views::zip(alike, readable)) {
      if (is_readable && counts[hashes[image]] > 1) rest.push_back(image);
    }
    alike = std::move(rest);
  }
  std::unordered_map<std::uint64_t, int> firsts;
  for (const int image : alike) twins[image] = firsts.try_emplace(hashes[image], image).first->second;
  return twins;
}

// Two folders may each have a 1.jpg of their own, so a copy looks elsewhere only if its original is not beside it.
void join_by_name(const std::vector<CopyName>& names, DisjointSets& groups) {
  std::unordered_map<std::string, int> originals;  // by folder and base
  std::unordered_map<std::string, int> orphans;    // by base
  const int count = static_cast<int>(names.size());
  for (int i = 0; i < count; ++i) {
    if (!names[i].is_marked) groups.join(i, originals.try_emplace(names[i].folder + names[i].base, i).first->second);
  }
  for (int i = 0; i < count; ++i) {
    const CopyName& name = names[i];
    const auto join_beside = [&](const std::string& base) {
      const auto found = originals.find(name.folder + base);
      if (found != originals.end()) groups.join(i, found->second);
      return found != originals.end();
    };
    bool is_placed = join_beside(name.base);
    for (std::size_t words = 1; words < name.words.size(); ++words) {
      if (name.extends(words)) is_placed |= join_beside(joined(Words(name.words).first(words)));
    }
    if (!is_placed) groups.join(i, orphans.try_emplace(name.base, i).first->second);
  }
  for (int i = 0; i < count; ++i) {
    const auto orphan = orphans.find(names[i].base);
    if (orphan != orphans.end()) groups.join(i, orphan->second);
  }
}

}  // namespace

Copies find_copies(std::span<const ImageRecord* const> images) {
  const int count = static_cast<int>(images.size());
  std::vector<CopyName> names;
  for (const ImageRecord* image : images) names.emplace_back(image->path);
  Copies copies{find_twins(images)};
  DisjointSets groups(count);
  join_by_name(names, groups);
  for (int i = 0; i < count; ++i) groups.join(i, copies.twin[i]);

  const auto seniority = [&](int i) {
    std::error_code ignored;
    const std::string& path = images[i]->path.native();
    return std::tuple(names[i].is_marked, fs::last_write_time(path, ignored), path.size(), std::string_view(path));
  };
  std::vector<int> eldest(count, -1);
  for (int i = 0; i < count; ++i) {
    int& best = eldest[groups.find(i)];
    if (best < 0 || seniority(i) < seniority(best)) best = i;
  }
  for (int i = 0; i < count; ++i) copies.original.push_back(eldest[groups.find(i)]);
  return copies;
}

std::string original_name(const fs::path& image) {
  const CopyName name(image);
  return folded(name.folder) + name.base;
}

}  // namespace cairn
