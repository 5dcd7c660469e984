#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace cairn {

// Computes make(0) to make(count - 1) on threads, a few items ahead of one reader, who gets them in order.
template <class Item>
class Prefetcher {
 public:
  Prefetcher(std::int64_t count, int threads, std::function<Item(std::int64_t)> make)
      : make_(std::move(make)), count_(count) {
    for (int thread = 0; thread < std::max(threads, 1); ++thread) {
      workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
      request();
    }
    request();
  }

  // To be called at most `count` times. Rethrows what making this item threw; later items can still be read.
  Item next() {
    std::future<Item> item = std::move(items_.front());
    items_.pop_front();
    request();
    return item.get();
  }

 private:
  void request() {
    if (requested_ == count_) return;
    std::packaged_task<Item()> task([this, index = requested_++] { return make_(index); });
    items_.push_back(task.get_future());
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    wake_.notify_one();
  }

  void work(const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, stop, [this] { return !tasks_.empty(); });
      if (stop.stop_requested()) return;
      std::packaged_task<Item()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      task();
    }
  }

  std::function<Item(std::int64_t)> make_;
  std::int64_t count_;
  std::int64_t requested_ = 0;
  std::deque<std::future<Item>> items_;
  std::mutex mutex_;  // guards tasks_
  std::condition_variable_any wake_;
  std::deque<std::packaged_task<Item()>> tasks_;
  std::vector<std::jthread> workers_;  // last, so that they are joined first
};

}  // namespace cairn
