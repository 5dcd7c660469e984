#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/formats/coco_fields.h"

namespace cairn {

// An item of a list. A sound mask has been read already, on the thread that parsed it.
struct JsonItem : Json {
  std::optional<CocoShape> shape;
};

// A JSON file that is one list, or an object that holds lists. Threads parse a list in short pieces, a little ahead of
// its reader, because simdjson's index of a whole file is as large again as the text.
class JsonFile {
 public:
  static constexpr std::string_view kWholeFile{};  // the key of a file that is one list

  explicit JsonFile(fs::path path);
  JsonFile(const JsonFile&) = delete;
  JsonFile& operator=(const JsonFile&) = delete;

  bool has_list(std::string_view key) const { return lists_.contains(key); }

  // Calls visit(item, its number from 1). The item lasts until the call returns.
  void for_each(std::string_view key, const std::function<void(JsonItem&, std::size_t)>& visit) const;

 private:
  struct Piece;

  const char* cut_list(std::string_view key, const char* at);
  Piece parse(std::string_view items) const;
  const char* skip_value(const char* at, int outer = 0) const;  // within `outer` brackets
  const char* walk(const char* at, char close, const std::function<const char*(const char*)>& take_item) const;
  [[noreturn]] void fail(const char* at, std::string_view cause) const;

  fs::path path_;
  std::string text_;
  std::map<std::string_view, std::vector<std::string_view>> lists_;  // each one's pieces
};

// The item's get_shape(). An RLE must have the size of the image, where that is known.
CocoShape take_shape(JsonItem& item, Size image);

}  // namespace cairn
