#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace cairn {

// Makes calls in order, on a thread of its own. Once one has thrown, no later one is made.
class SerialQueue {
 public:
  void post(std::function<void()> call) {
    const std::scoped_lock lock(mutex_);
    calls_.push_back(std::move(call));
    changed_.notify_all();
  }

  // Both throw what a call threw. The first waits for all that were posted.
  void wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return calls_.empty() || failure_; });
    if (failure_) std::rethrow_exception(failure_);
  }
  void poll() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return !calls_.empty() && !failure_; })) {
      const std::function<void()>& call = calls_.front();
      lock.unlock();
      try {
        call();
        lock.lock();
      } catch (...) {
        lock.lock();
        failure_ = std::current_exception();
      }
      calls_.pop_front();
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::function<void()>> calls_;  // the first may be running
  std::exception_ptr failure_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace cairn
