#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "data/formats/coco_fields.h"
#include "engine/io/prefetcher.h"

namespace cairn {

// A JSON file that is one list, or an object that holds lists. A list is parsed in short pieces, because simdjson's
// index of a whole file is as large again as the text. Values that JSON lacks are no error until they are used:
// Python's NaN and Infinity are null, and see kLongNumber and kUnreadable.
class JsonFile {
 public:
  static constexpr std::string_view kWholeFile{};  // the key of a file that is one list

  explicit JsonFile(fs::path path);
  JsonFile(const JsonFile&) = delete;
  JsonFile& operator=(const JsonFile&) = delete;

  bool has_list(std::string_view key) const { return lists_.contains(key); }
  std::size_t size(std::string_view key) const;
  // Whether the list's text has these characters anywhere.
  bool mentions(std::string_view key, std::string_view text) const;

  // Calls visit(item, its number from 1), for the first `most` items. The item lasts until the call returns.
  using Visit = std::function<void(Json, std::size_t)>;
  void for_each(std::string_view key, const Visit& visit, std::size_t most = SIZE_MAX) const;

  // The text of a value that is no list, under a key of the outermost object. Empty where there is none.
  std::string_view text_of(std::string_view key) const { return values_.contains(key) ? values_.at(key) : ""; }
  // The same for a string, without its quotes and escapes.
  std::string string_of(std::string_view key) const;

  // Calls read(item, number, piece) on threads, where each piece of the list has a new Piece. Hands those to take(), in
  // their order and on this thread.
  template <class Piece, class Read, class Take>
  void read_in_pieces(std::string_view key, const Read& read, const Take& take) const {
    const std::vector<Items>& pieces = list(key);
    Prefetcher<Piece> done(std::ssize(pieces), parsers(), [&](std::int64_t index) {
      Piece piece;
      parse(pieces[index], [&](Json item, std::size_t number) { read(item, number, piece); });
      return piece;
    });
    for (std::size_t index = 0; index < pieces.size(); ++index) take(done.next());
  }

 private:
  struct Items {
    std::string_view text;
    std::size_t first = 0;  // the first one's number
    std::size_t count = 0;
  };

  static int parsers();
  const std::vector<Items>& list(std::string_view key) const;
  const char* cut_list(std::string_view key, const char* at);
  void parse(const Items& items, const Visit& visit) const;
  const char* skip_value(const char* at, int outer = 0) const;  // within `outer` brackets
  const char* walk(const char* at, char close, const std::function<const char*(const char*)>& take_item) const;
  [[noreturn]] void fail(const char* at, std::string_view cause) const;

  fs::path path_;
  std::string text_;
  std::map<std::string_view, std::vector<Items>> lists_;
  std::map<std::string_view, std::string_view> values_;
  std::map<std::string_view, const char*> repeated_;  // keys, and where they come again
};

}  // namespace cairn
