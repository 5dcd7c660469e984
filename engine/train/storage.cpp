#include "engine/train/storage.h"

#include <chrono>
#include <cstdio>
#include <filesystem>

#include "engine/io/error.h"

namespace cairn {

void with_patience(double seconds, const std::function<void()>& action, const std::function<bool()>& give_up) {
  using namespace std::chrono;
  for (double spent = 0;;) {
    const auto start = steady_clock::now();
    const auto is_last = [&] {
      if (spent >= seconds || (give_up && give_up())) return true;
      std::this_thread::sleep_for(100ms);
      // One try cannot use it all up, as the job may have been suspended.
      spent += std::min(duration<double>(steady_clock::now() - start).count(), seconds / 2);
      return false;
    };
    try {
      return action();
    } catch (const StorageError&) {
      if (is_last()) throw;
    } catch (const std::filesystem::filesystem_error& error) {
      if (is_last()) throw StorageError(error.what());
    }
  }
}

void BackgroundWriter::post(std::function<void()> write, Need need) {
  const std::scoped_lock lock(mutex_);
  writes_.push_back({std::move(write), need});
  changed_.notify_all();
}

void BackgroundWriter::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return writes_.empty() || failure_; });
  if (failure_) std::rethrow_exception(failure_);
}

void BackgroundWriter::poll() {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void BackgroundWriter::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return !writes_.empty() && !failure_; })) {
    const Write& write = writes_.front();
    lock.unlock();
    const std::exception_ptr failure = attempt(write);
    lock.lock();
    failure_ = failure;
    writes_.pop_front();
    changed_.notify_all();
  }
}

std::exception_ptr BackgroundWriter::attempt(const Write& write) {
  const bool optional = write.need == Need::optional;
  try {
    with_patience(optional && dropping_ ? 0 : patience_, write.action);
  } catch (const std::exception& error) {
    if (!optional) return std::current_exception();
    if (!std::exchange(dropping_, true))
      std::fprintf(stderr, "warning: %s. Training goes on without it.\n", error.what());
  }
  return nullptr;
}

}  // namespace cairn
