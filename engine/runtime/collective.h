#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/io/file.h"
#include "engine/runtime/device.h"

namespace cairn {

// Another rank, or the link to it, has gone.
class PeerLost : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Membership {
  int rank = 0;
  int ranks = 1;
  bool one_host = true;  // then nothing listens beyond loopback
  fs::path rendezvous;   // a fresh folder that all ranks see
};

// What the ranks of a job do together. All make the same calls in the same order, from one thread. No call has a time
// limit of its own: a supervisor ends a job that has stalled.
class Collective {
 public:
  virtual ~Collective() = default;

  // Sums device memory in place over the ranks, after the device's work so far and beside its later work. Every rank
  // gets the same bits, and so does every run.
  virtual void all_reduce(float* values, Index count) = 0;
  // The device's later work sees every sum so far. On a GPU, the host does not wait.
  virtual void join() = 0;
  // Each rank's bytes, of any length, by rank. The host waits for the other ranks, but not for the device.
  virtual std::vector<std::string> all_gather(std::string bytes) = 0;
};

// Sums go through NCCL on GPUs and Gloo on CPUs, and gathers through Gloo. One rank alone uses neither.
std::unique_ptr<Collective> open_collective(Device& device, const Membership& membership);

}  // namespace cairn
