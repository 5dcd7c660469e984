#pragma once

// A form says how a type of value is read from a setting, and shown as YAML.

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/config/key.h"
#include "engine/config/setting.h"
#include "engine/io/error.h"

namespace cairn {

template <class Values, class Show>
std::string show_list(const Values& values, const Show& show) {
  return fmt::format("[{}]", fmt::join(values | std::views::transform(show), ", "));
}

template <class T>
struct NumberForm {
  Range range;

  T read(const Setting& setting) const { return static_cast<T>(setting.number(range)); }
  static std::string show(T value) { return yaml_number(fmt::format("{}", value)); }
};

using Whole = NumberForm<int>;
using Real = NumberForm<double>;

template <class T>
struct ListForm {
  Range range;
  std::size_t least = 1;
  std::size_t most = 1024;

  std::vector<T> read(const Setting& setting) const {
    std::vector<T> values;
    for (const Setting& item : setting.items()) values.push_back(NumberForm<T>{range}.read(item));
    if (values.size() < least || values.size() > most) {
      setting.expect(least == most ? fmt::format("{} numbers", most) : fmt::format("{} to {} numbers", least, most));
    }
    return values;
  }
  static std::string show(const std::vector<T>& values) { return show_list(values, NumberForm<T>::show); }
};

struct ColourForm {
  Range range;

  std::array<float, 3> read(const Setting& setting) const {
    const std::vector<float> values = ListForm<float>{range, 3, 3}.read(setting);
    return {values[0], values[1], values[2]};
  }
  static std::string show(const std::array<float, 3>& values) { return show_list(values, NumberForm<float>::show); }
};

struct FlagForm {
  static bool read(const Setting& setting) { return setting.flag(); }
  static std::string show(bool value) { return value ? "true" : "false"; }
};

template <class T>
struct ChoiceForm {
  std::vector<std::pair<std::string, T>> choices;

  T read(const Setting& setting) const {
    std::vector<std::string> names;
    for (const auto& [name, value] : choices) {
      if (setting.value.Scalar() == name) return value;
      names.push_back(name);
    }
    setting.expect(fmt::format("one of {}", fmt::join(names, ", ")));
  }
  std::string show(const T& value) const {
    return std::ranges::find(choices, value, &std::pair<std::string, T>::second)->first;
  }
};

template <class Form>
struct OrNull {
  Form form;

  auto read(const Setting& setting) const {
    return setting.is_null() ? std::nullopt : std::optional(form.read(setting));
  }
  std::string show(const auto& value) const { return value ? form.show(*value) : "null"; }
};

struct PaddingForm {
  static int read(const Setting& setting) {
    return setting.value.Scalar() == "auto" ? 0 : Whole{{32, 1024, 32}}.read(setting);
  }
  static std::string show(int value) { return value == 0 ? "auto" : std::to_string(value); }
};

struct PathForm {
  fs::path (Setting::*convert)() const = &Setting::absolute_path;

  fs::path read(const Setting& setting) const { return setting.is_null() ? fs::path() : (setting.*convert)(); }
  static std::string show(const fs::path& path) { return path.empty() ? "null" : yaml_text(path); }
};

struct PathOrHubForm {
  static std::string read(const Setting& setting) {
    return setting.value.Scalar().starts_with("hf://") ? setting.text() : PathForm().read(setting).string();
  }
  static std::string show(const fs::path& path) { return PathForm::show(path); }
};

struct NamesForm {
  static std::vector<std::string> read(const Setting& setting) {
    std::vector<std::string> names;
    if (setting.is_null()) return names;
    std::set<std::string> seen;
    for (const Setting& item : setting.items()) {
      if (!seen.insert(names.emplace_back(item.text())).second) {
        reject("{}: {} has \"{}\" twice", item.place(), item.key, names.back());
      }
    }
    if (names.empty() || !setting.value.IsSequence()) setting.expect("a list of names, as in [cat, dog]");
    return names;
  }
  static std::string show(const std::vector<std::string>& names) {
    return names.empty() ? "null" : show_list(names, yaml_text);
  }
};

}  // namespace cairn
