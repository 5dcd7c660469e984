#pragma once

#include <functional>
#include <string>
#include <vector>

namespace cairn {

struct Setting;

// What becomes of a change to a key, once a run has a checkpoint.
enum class OnResume {
  harmless,  // the run ends with the same weights and scores
  applied,   // it takes effect from the next iteration on
  rescored,  // likewise, and earlier scores no longer compare, so the best model is scored again
  refused,
  misread,  // refused, and by fine-tuning too: the weights would fit, and be given other numbers than they learnt on
};

struct KeyRule {
  std::string name;
  OnResume on_resume;
};

// A key, tied to its place in one config.
struct Key {
  std::string name;
  OnResume on_resume;
  std::function<void(const Setting&)> read;
  std::function<std::string()> show;        // as a YAML value on one line
  std::vector<KeyRule> fields;              // the keys inside its value, which `read` also takes
  std::function<std::vector<Key>()> parts;  // of an optional section: those keys, or none while it is left out
};

// The forms are in forms.h.
template <class T, class Form>
Key key(std::string name, OnResume rule, T& value, const Form& form) {
  return {std::move(name), rule, [&value, form](const Setting& setting) { value = form.read(setting); },
          [&value, form] { return form.show(value); }};
}

// Of "solver.lr", "lr".
inline std::string last_part(const std::string& name) { return name.substr(name.rfind('.') + 1); }

inline std::string show_mapping(const std::vector<Key>& keys) {
  std::string text;
  for (const Key& key : keys) text += (text.empty() ? "" : ", ") + last_part(key.name) + ": " + key.show();
  return "{" + text + "}";
}

}  // namespace cairn
