#include "data/formats/json_file.h"

#include <cstring>

#include <omp.h>

#include "data/limits.h"
#include "data/text.h"
#include "engine/io/prefetcher.h"

namespace cairn {
namespace {

constexpr std::ptrdiff_t kPieceBytes = 128 << 10;
constexpr int kMostParsers = 8;  // more would wait for the one reader

const char* skip_blanks(const char* at) { return at + std::strspn(at, " \t\r\n"); }

}  // namespace

struct JsonFile::Piece {
  std::unique_ptr<simdjson::dom::document> document = std::make_unique<simdjson::dom::document>();
  std::vector<JsonItem> items;
};

JsonFile::JsonFile(fs::path path) : path_(std::move(path)), text_(read_file(path_, kMaxJsonBytes)) {
  const char* at = skip_blanks(utf8_text(text_, path_).data());
  if (*at == '[') {
    at = cut_list(kWholeFile, at);
  } else if (*at == '{') {
    at = walk(at, '}', [&](const char* key) {
      if (*key != '"') fail(key, "expected a key in double quotes");
      const char* key_end = skip_value(key);
      const char* colon = skip_blanks(key_end);
      if (*colon != ':') fail(colon, "expected ':'");
      const char* value = skip_blanks(colon + 1);
      const std::string_view name(key + 1, key_end - 1);
      if (*value != '[' || name == kWholeFile) return skip_value(value);
      if (has_list(name)) fail(key, "a key is repeated");
      return cut_list(name, value);
    });
  } else {
    fail(at, "expected '{' or '['");
  }
  at = skip_blanks(at);
  if (at != text_.data() + text_.size()) fail(at, "more text follows the first value");
}

void JsonFile::for_each(std::string_view key, const std::function<void(JsonItem&, std::size_t)>& visit) const {
  if (!has_list(key)) reject("{}: there is no \"{}\" list", path_.string(), key);
  const std::vector<std::string_view>& pieces = lists_.at(key);
  Prefetcher<Piece> parsed(std::ssize(pieces), std::min(omp_get_max_threads(), kMostParsers),
                           [&](std::int64_t index) { return parse(pieces[index]); });
  std::size_t number = 0;
  for (std::size_t index = 0; index < pieces.size(); ++index) {
    Piece piece = parsed.next();
    for (JsonItem& item : piece.items) visit(item, ++number);
  }
}

// Notes pieces of whole items, and returns the list's end.
const char* JsonFile::cut_list(std::string_view key, const char* at) {
  std::vector<std::string_view>& pieces = lists_[key];
  return walk(at, ']', [&](const char* begin) {
    const char* end = skip_value(begin, 1);
    if (end == begin) fail(begin, "expected a value");
    if (end - begin > kMaxJsonItemBytes) {
      reject("{}: an item is larger than the limit of {} MiB", path_.string(), kMaxJsonItemBytes >> 20);
    }
    if (pieces.empty() || end - pieces.back().data() > kPieceBytes) pieces.emplace_back(begin, end);
    pieces.back() = {pieces.back().data(), end};
    return end;
  });
}

JsonFile::Piece JsonFile::parse(std::string_view items) const {
  thread_local simdjson::dom::parser parser;
  Piece piece;
  simdjson::dom::array list;
  if (const auto error = parser.parse_into_document(*piece.document, fmt::format("[{}]", items)).get(list)) {
    walk(items.data() - 1, ']', [&](const char* begin) {
      const std::string_view text(begin, skip_value(begin));
      const auto cause = parser.parse(text.data(), text.size()).error();
      if (!cause) return text.end();
      // Python writes these words, which JSON lacks.
      const std::size_t word = std::min(text.find("NaN"), text.find("Infinity"));
      if (word != std::string_view::npos) fail(begin + word, "a number is not finite");
      fail(begin, fmt::format("in the item that starts here: {}", simdjson::error_message(cause)));
    });
    fail(items.data(), simdjson::error_message(error));
  }
  for (const Json item : list) {
    piece.items.push_back({item});
    try {
      if (find_field(item, "segmentation")) piece.items.back().shape = get_shape(item);
    } catch (const InputError&) {
      continue;  // take_shape() meets it again, if the item is used
    }
  }
  return piece;
}

// Finds where a value ends, by its quotes and brackets alone.
const char* JsonFile::skip_value(const char* at, int outer) const {
  if (*at != '"' && *at != '[' && *at != '{') return at + std::strcspn(at, ",]} \t\r\n");
  int depth = outer;
  bool in_string = false;
  do {
    at += std::strcspn(at, in_string ? "\"\\" : "\"[]{}");
    const char mark = *at;
    if (mark == '\0') fail(at, "a quote or a bracket is never closed");
    if (mark == '\\' && at[1] != '\0') ++at;
    if (mark == '"') in_string = !in_string;
    if (mark == ']' || mark == '}') --depth;
    if ((mark == '[' || mark == '{') && ++depth > kMaxJsonDepth) {
      reject("{}: values are nested deeper than the limit of {}", path_.string(), kMaxJsonDepth);
    }
    ++at;
  } while (in_string || depth > outer);
  return at;
}

// Goes from an opening bracket to just past `close`. `take_item` gets an item's start and returns its end.
const char* JsonFile::walk(const char* at, char close, const std::function<const char*(const char*)>& take_item) const {
  at = skip_blanks(at + 1);
  while (*at != close) {
    at = skip_blanks(take_item(at));
    if (*at == close) break;
    if (*at != ',') fail(at, fmt::format("expected ',' or '{}'", close));
    at = skip_blanks(at + 1);
  }
  return at + 1;
}

void JsonFile::fail(const char* at, std::string_view cause) const {
  const std::string_view before(text_.data(), at);
  if (before.size() == text_.size()) reject("{}: the JSON is empty or cut short: {}", path_.string(), cause);
  reject("{}: not valid JSON at line {}, column {}: {}", path_.string(), std::ranges::count(before, '\n') + 1,
         before.size() - before.rfind('\n'), cause);
}

CocoShape take_shape(JsonItem& item, Size image) {
  CocoShape shape = item.shape ? std::move(*item.shape) : get_shape(item);
  const auto* rle = std::get_if<Rle>(&shape.mask);
  if (rle && image != Size{} && rle->size != image) {
    reject("the RLE is {}x{}, but the image is {}x{}", rle->size.width, rle->size.height, image.width, image.height);
  }
  return shape;
}

}  // namespace cairn
