#include "data/formats/json_file.h"

#include <cstring>
#include <fstream>

#include <omp.h>

#include "data/limits.h"
#include "data/text.h"

namespace cairn {
namespace {

constexpr std::ptrdiff_t kPieceBytes = 128 << 10;
constexpr int kMostParsers = 8;  // more would wait for the one reader

const char* skip_blanks(const char* at) { return at + std::strspn(at, " \t\r\n"); }

// Reading a large file is mostly page faults and copying, which threads can share.
std::string read_on_threads(const fs::path& path) {
  constexpr std::size_t kChunk = 2 << 20;
  const std::size_t size = checked_file_size(path, kMaxJsonBytes);
  if (size < 16 * kChunk) return read_file(path);
  std::string text;
  text.resize_and_overwrite(size, [&](char*, std::size_t) { return size; });
  bool is_read = true;
#pragma omp parallel for reduction(&& : is_read)
  for (std::size_t at = 0; at < size; at += kChunk) {
    std::ifstream file(path, std::ios::binary);
    is_read = is_read && file.seekg(at).read(&text[at], std::min(kChunk, size - at));
  }
  return is_read ? std::move(text) : read_file(path);  // which names the cause
}

// The text, with each value that simdjson refuses replaced by one that it takes. Other mistakes stay.
std::string with_valid_values(std::string_view text, simdjson::dom::parser& parser) {
  std::string valid;
  for (std::size_t at = 0; at < text.size();) {
    constexpr std::string_view kMarks = "\"[]{},: \t\r\n";
    const bool is_string = text[at] == '"';
    std::size_t end = at + 1;
    if (is_string) {
      while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
      ++end;
    } else if (!kMarks.contains(text[at])) {
      end = text.find_first_of(kMarks, at);
    }
    const std::string_view token = text.substr(at, end - at);
    at += token.size();
    const std::string word = is_string || token.size() == 1 ? "" : lower_case(std::string(trim(token, "+-")));
    if (token.size() == 1 || parser.parse(token.data(), token.size()).error() == simdjson::SUCCESS) {
      valid += token;
    } else if (is_string) {
      valid += fmt::format("\"{}\"", kUnreadable);
    } else if (is_placeholder(word) || word == "inf" || word == "infinity" || word == "nat") {
      valid += "null";
    } else if (word == "true" || word == "false") {
      valid += word;
    } else if (word.find_first_not_of("0123456789.e+-") == std::string::npos) {
      valid += fmt::format("\"{}{}\"", kLongNumber, token);
    } else {
      valid += token;
    }
  }
  return valid;
}

}  // namespace

JsonFile::JsonFile(fs::path path) : path_(std::move(path)), text_(read_on_threads(path_)) {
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
      if (*value != '[' || name == kWholeFile) return (values_[name] = {value, skip_value(value)}).end();
      if (has_list(name)) repeated_.emplace(name, key);
      return cut_list(name, value);
    });
  } else {
    fail(at, "expected '{' or '['");
  }
  at = skip_blanks(at);
  if (at != text_.data() + text_.size()) fail(at, "more text follows the first value");
}

int JsonFile::parsers() { return std::min(omp_get_max_threads(), kMostParsers); }

const std::vector<JsonFile::Items>& JsonFile::list(std::string_view key) const {
  if (!has_list(key)) reject("{}: there is no \"{}\" list", path_.string(), key);
  if (repeated_.contains(key)) fail(repeated_.at(key), "a key is repeated");
  return lists_.at(key);
}

std::size_t JsonFile::size(std::string_view key) const {
  const std::vector<Items>& pieces = list(key);
  return pieces.empty() ? 0 : pieces.back().first + pieces.back().count - 1;
}

bool JsonFile::mentions(std::string_view key, std::string_view text) const {
  return std::ranges::any_of(list(key), [&](const Items& items) {
    return memmem(items.text.data(), items.text.size(), text.data(), text.size()) != nullptr;
  });
}

void JsonFile::for_each(std::string_view key, const Visit& visit, std::size_t most) const {
  for (const Items& items : list(key)) {
    if (items.first > most) return;
    parse(items, [&](Json item, std::size_t number) {
      if (number <= most) visit(item, number);
    });
  }
}

std::string JsonFile::string_of(std::string_view key) const {
  std::string text;
  if (text_of(key).starts_with('"'))
    parse({text_of(key)}, [&](Json value, std::size_t) { text = value.get_string().value(); });
  return text;
}

// Notes pieces of whole items, and returns the list's end.
const char* JsonFile::cut_list(std::string_view key, const char* at) {
  std::vector<Items>& pieces = lists_[key];
  std::size_t number = 0;
  return walk(at, ']', [&](const char* begin) {
    const char* end = skip_value(begin, 1);
    if (end == begin) fail(begin, "expected a value");
    if (end - begin > kMaxJsonItemBytes) {
      reject("{}: an item is larger than the limit of {} MiB", path_.string(), kMaxJsonItemBytes >> 20);
    }
    if (++number == 1 || end - pieces.back().text.data() > kPieceBytes) pieces.push_back({{begin, end}, number});
    pieces.back().text = {pieces.back().text.data(), end};
    ++pieces.back().count;
    return end;
  });
}

void JsonFile::parse(const Items& items, const Visit& visit) const {
  thread_local simdjson::dom::parser parser;
  thread_local std::string text;
  text.reserve(items.text.size() + 2 + simdjson::SIMDJSON_PADDING);
  text.assign("[").append(items.text) += ']';
  simdjson::dom::array list;
  if (parser.parse(text).get(list) != simdjson::SUCCESS) {
    if (const auto error = parser.parse(with_valid_values(text, parser)).get(list)) {
      walk(items.text.data() - 1, ']', [&](const char* begin) {
        const std::string_view item(begin, skip_value(begin));
        const auto cause = parser.parse(with_valid_values(item, parser)).error();
        if (cause) fail(begin, fmt::format("in the item that starts here: {}", simdjson::error_message(cause)));
        return item.end();
      });
      fail(items.text.data(), simdjson::error_message(error));
    }
  }
  std::size_t number = items.first;
  for (const Json item : list) visit(item, number++);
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

}  // namespace cairn
