#include "engine/config/setting.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <map>
#include <sstream>

#include <nlohmann/json.hpp>
#include <yaml-cpp/eventhandler.h>

#include "engine/io/error.h"

namespace cairn {
namespace {

struct DocumentProbe : YAML::EventHandler {
  void OnDocumentStart(const YAML::Mark& mark) override { start = mark; }
  void OnScalar(const YAML::Mark&, const std::string&, YAML::anchor_t, const std::string&) override { empty = false; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  YAML::Mark start;
  bool empty = true;
};

// YAML::Load ignores whatever follows the first document, and YAML::LoadAll never returns from a stray comma.
YAML::Node load_only_document(const std::string& yaml) {
  std::istringstream stream(yaml);
  YAML::Parser parser(stream);
  DocumentProbe first;
  DocumentProbe rest;
  parser.HandleNextDocument(first);
  if (parser.HandleNextDocument(rest) && (!rest.empty || parser.HandleNextDocument(rest))) {
    throw YAML::ParserException(rest.start, "text follows the end of the document");
  }
  return YAML::Load(yaml);
}

// For mistakes that an editor does not show.
std::string_view invisible_cause(const std::string& yaml) {
  if (yaml.contains("\n\t")) return "; indent with spaces, not tabs";
  if (yaml.contains("\u00a0")) return "; replace its no-break spaces with plain ones";
  return "";
}

Setting parse_setting(std::string key, std::string yaml, const fs::path& file) {
  // YAML lets a lone CR end a line, and yaml-cpp does not.
  if (!yaml.contains('\n')) std::ranges::replace(yaml, '\r', '\n');
  try {
    return {std::move(key), load_only_document(yaml), file, 1};
  } catch (const YAML::Exception& error) {
    reject("{}: not valid YAML: {}{}", Setting{.file = file, .line = error.mark.line + 1}.place(), error.msg,
           invisible_cause(yaml));
  }
}

}  // namespace

Setting Setting::from_yaml(const std::string& yaml, const fs::path& file) { return parse_setting("", yaml, file); }

Setting Setting::from_argument(const std::string& argument) {
  const std::size_t equals = argument.find('=');
  if (equals == 0 || equals == std::string::npos) reject("--set {}: expected KEY=VALUE", argument);
  return parse_setting(argument.substr(0, equals), argument.substr(equals + 1), "");
}

std::vector<Setting> Setting::children() const {
  if (!value.IsMap() && !is_null()) expect("a mapping, as in `key: value`");
  std::vector<Setting> children;
  std::map<std::string, int> lines;
  for (const auto& pair : value) {
    const std::string& name = pair.first.Scalar();
    const Setting child{key.empty() ? name : key + "." + name, pair.second, file, pair.first.Mark().line + 1};
    if (name.empty() || name.contains('.')) {
      reject("{}: \"{}\" is not a key: nest the parts of a dotted name", child.place(), name);
    }
    if (!lines.emplace(name, child.line).second) {
      reject("{}: {} is given twice, first on line {}", child.place(), child.key, lines[name]);
    }
    children.push_back(child);
  }
  return children;
}

std::vector<Setting> Setting::items() const {
  if (!value.IsSequence()) return {*this};
  std::vector<Setting> items;
  for (const auto& item : value) items.push_back({key, item, file, item.Mark().line + 1});
  return items;
}

bool Setting::flag() const {
  bool flag = false;
  if (!YAML::convert<bool>::decode(value, flag)) expect("true or false");
  return flag;
}

double Setting::number(Range range) const {
  std::string digits = value.Scalar();
  std::erase(digits, '_');
  if (digits.starts_with('+')) digits.erase(0, 1);
  double number = NAN;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, number).ptr != end || !(number >= range.low && number <= range.high) ||
      (range.step != 0 && std::fmod(number, range.step) != 0)) {
    const std::string whole = range.step == 1 ? "a whole number" : fmt::format("a multiple of {}", range.step);
    expect(fmt::format("{} from {} to {}", range.step == 0 ? "a number" : whole, range.low, range.high));
  }
  return number;
}

std::string Setting::text() const {
  const std::string& text = value.Scalar();
  if (text.empty() || text.contains('\0')) expect("text");
  try {
    yaml_text(text);
  } catch (const InputError&) {
    reject("{}: {} is not valid UTF-8: save it in that encoding", place(), key);
  }
  return text;
}

fs::path Setting::path() const {
  const std::string name = text();
  const char* home = std::getenv("HOME");
  return home != nullptr && (name == "~" || name.starts_with("~/")) ? home + name.substr(1) : name;
}

fs::path Setting::absolute_path() const { return tidy_path(file.parent_path() / path()); }

std::string Setting::place() const { return file.empty() ? "--set" : fmt::format("{}:{}", file.string(), line); }

void Setting::expect(const std::string& expectation) const {
  std::string given = "null";
  if (value.IsScalar()) given = fmt::format("\"{:.80}\"", value.Scalar());
  if (value.IsSequence()) given = fmt::format("a list of {}", value.size());
  if (value.IsMap()) given = "a mapping";
  reject("{}: {} must be {}, not {}", place(), key.empty() ? "a config" : key, expectation, given);
}

fs::path tidy_path(const fs::path& path) {
  const fs::path whole = fs::absolute(path);
  // Links keep their names, except that only the file system knows where ".." leads from one.
  const bool climbs = std::ranges::contains(whole, "..");
  const fs::path tidy = climbs ? fs::weakly_canonical(whole) : whole.lexically_normal();
  return tidy.has_filename() ? tidy : tidy.parent_path();
}

std::string yaml_text(const std::string& text) {
  try {
    return nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    reject("{}: a config can only hold names in UTF-8", text);
  }
}

std::string yaml_number(std::string digits) {
  // Readers of YAML 1.1 take 1e-05 for text.
  const std::size_t exponent = digits.find('e');
  if (exponent != std::string::npos && !digits.contains('.')) digits.insert(exponent, ".0");
  return digits;
}

}  // namespace cairn
