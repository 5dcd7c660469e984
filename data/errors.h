#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/io/error.h"

namespace cairn {

// Gathers what must be mended, so that one message can list it.
class Errors {
 public:
  void add(std::string message);
  // Something that is no error, but is listed after any.
  void note(std::string message);

  // Keeps the message of an InputError that `action` throws.
  void attempt(const std::function<void()>& action);

  // The same for action(0) to action(count - 1), on threads. Messages are kept in order.
  void attempt_each(std::size_t count, const std::function<void(std::size_t)>& action);

  void throw_if_any(std::string_view heading = "the data has") const;

 private:
  std::vector<std::string> first_;
  std::vector<std::string> notes_;
  std::size_t count_ = 0;
};

// Runs `action`, and starts the message of any InputError with `place()`.
template <class Place, class Action>
auto with_place(const Place& place, const Action& action) {
  try {
    return action();
  } catch (const StorageError& error) {
    throw StorageError(fmt::format("{}: {}", place(), error.what()));
  } catch (const InputError& error) {
    reject("{}: {}", place(), error.what());
  }
}

}  // namespace cairn
