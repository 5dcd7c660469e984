#pragma once

// What a worker leaves in pages that it shares with its supervisor, who reads them while it runs and after it has died.

#include <algorithm>
#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "engine/runtime/store.h"

namespace cairn {

// The programs of an iteration, in order. The last two are validation's.
enum class Stage : std::int32_t { step, accumulate, update, validation, inference };
constexpr std::size_t kStages = 5;

// One run of a program, as Position::run holds it.
struct RunName {
  std::int32_t iteration = 0;
  Stage stage = Stage::step;
  std::int32_t item = 0;  // the micro-batch, or the item of validation

  bool operator==(const RunName&) const = default;
  bool is_validation() const { return stage >= Stage::validation; }
};

enum class Activity : std::int32_t { starting, loading, computing, waiting, scoring, saving };

// How a worker ended, if not by a signal.
enum class Ending : std::int32_t { done = 10, stopped, bad_input, noticed, failed, device_lost, peer_lost };

enum class FaultKind : std::int32_t { non_finite, bounds, library, crash, hang, link, mismatch, storage, damage };

// Strings in a fixed space. Those that do not fit are cut.
template <std::size_t Bytes>
class Texts {
 public:
  void assign(const std::vector<std::string>& texts) {
    size_ = 0;
    for (const std::string& text : texts) {
      const std::size_t length = std::min(text.size() + 1, Bytes - size_);
      std::copy_n(text.c_str(), length, bytes_.begin() + size_);
      size_ += length;
    }
  }

  std::vector<std::string> list() const {
    std::vector<std::string> texts;
    const auto* end = bytes_.begin() + std::min(size_, Bytes);
    for (const auto* at = bytes_.begin(); at < end; at += texts.back().size() + 1) {
      texts.emplace_back(at, std::find(at, end, '\0'));
    }
    return texts;
  }

  std::string first() const { return size_ == 0 ? "" : list().front(); }

 private:
  std::size_t size_;
  std::array<char, Bytes> bytes_;
};

// A fault that a worker has noticed.
struct Fault {
  FaultKind kind = FaultKind::library;
  int rank = 0;
  RunName run;
  int node = -1;
  int doubted = 0;  // how many iterations before this one may be to blame
};

// It starts as zeros.
struct alignas(4096) Heartbeat {
  Position position;  // the device writes this

  std::atomic<Activity> activity;
  std::atomic<std::uint32_t> beats;  // rises with any progress of the host
  std::atomic<int> iteration;        // that the host works on
  std::atomic<int> completed;        // with its validation
  std::atomic<int> stop;             // a signal, on which the worker saves and ends
  std::uint32_t injections_fired;    // a bit for each injection; the next worker inherits it

  std::atomic<Ending> ending;  // the last that it writes
  Fault fault;
  Texts<1 << 18> finding;
  Texts<8192> inputs;  // of the node in flight, while it is inspected
  Texts<16384> items;
  RunName items_run;  // that they are for
  Texts<256> norms;   // of the last good iterations
  Texts<256> device;
  bool on_gpu;
  double base_learning_rate;
  std::array<int, kStages> node_counts;
  std::array<Texts<1 << 19>, kStages> nodes;  // name, op, source and attributes of each

  void show_items(const RunName& run, const std::vector<std::string>& paths) {
    items_run = run;
    items.assign(paths);
  }

  void beat(Activity now) {
    activity = now;
    ++beats;
  }
};

}  // namespace cairn
