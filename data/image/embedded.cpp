#include "data/image/embedded.h"

#include <simdjson.h>
#include <yaml-cpp/binary.h>

#include "engine/io/text.h"

namespace cairn {

std::string from_base64(std::string_view text) {
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(std::string(text));
  return {bytes.begin(), bytes.end()};
}

std::string embedded_image(const fs::path& path) {
  const std::string bytes = read_file(path);
  const simdjson::padded_string json(utf8_text(bytes, path));
  simdjson::ondemand::parser parser;
  auto document = parser.iterate(json);
  std::string_view text;
  if (const auto error = document["imageData"].get(text)) {
    reject("{}: cannot read the image in \"imageData\": {}", path.string(), simdjson::error_message(error));
  }
  return from_base64(text);
}

}  // namespace cairn
