#include "data/errors.h"

#include <algorithm>
#include <exception>

namespace cairn {
namespace {

constexpr std::size_t kErrorsShown = 100;

}  // namespace

void Errors::add(std::string message) {
  if (std::ranges::contains(first_, message)) return;  // as from a file that both splits name
  if (++count_ <= kErrorsShown) first_.push_back(std::move(message));
}

void Errors::note(std::string message) {
  if (notes_.size() < kErrorsShown) notes_.push_back(std::move(message));
}

void Errors::attempt(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    add(error.what());
  }
}

void Errors::attempt_each(std::size_t count, const std::function<void(std::size_t)>& action) {
  std::vector<std::exception_ptr> thrown(count);
#pragma omp parallel for schedule(dynamic, 16)
  for (std::size_t i = 0; i < count; ++i) {
    try {
      action(i);
    } catch (...) {
      thrown[i] = std::current_exception();
    }
  }
  for (const std::exception_ptr& exception : thrown) {
    if (exception) attempt([&] { std::rethrow_exception(exception); });
  }
}

void Errors::throw_if_any(std::string_view heading) const {
  if (count_ == 0) return;
  std::string message = count_ == 1 ? "" : fmt::format("{} {} errors:", heading, count_);
  for (const std::string& line : first_) message += (count_ == 1 ? "" : "\n  ") + line;
  if (count_ > first_.size()) message += fmt::format("\n  and {} more", count_ - first_.size());
  for (const std::string& line : notes_) message += "\n" + line;
  throw InputError(message);
}

}  // namespace cairn
