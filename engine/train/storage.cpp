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
  writes_.post([this, write = std::move(write), optional = need == Need::optional] {
    try {
      with_patience(optional && dropping_ ? 0 : patience_, write);
    } catch (const std::exception& error) {
      if (!optional) throw;
      if (!std::exchange(dropping_, true))
        std::fprintf(stderr, "warning: %s. Training goes on without it.\n", error.what());
    }
  });
}

}  // namespace cairn
