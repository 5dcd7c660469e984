#pragma once

// All that Cairn asks of oneDNN: which instructions it may use, and matrix products on one thread.

#include <compare>
#include <csignal>
#include <memory>

#include "engine/graph/floats.h"

namespace cairn {

// From the narrowest vectors up. On x86, each level has the instructions of those before it.
enum class Isa { neon, avx2, avx512, avx512_bf16, amx };

// Follows oneDNN, so that ONEDNN_MAX_CPU_ISA limits Cairn's kernels too. Throws InputError on x86 below AVX2.
Isa host_isa();

// c[rows, columns] = a[rows, depth] b[depth, columns]. All are dense and row-major, and c is f32.
struct Product {
  Index rows = 0;
  Index columns = 0;
  Index depth = 0;
  bool is_bf16 = false;       // of a and b
  bool transposed_a = false;  // stored as [depth, rows]
  bool transposed_b = false;  // stored as [columns, depth]
  bool accumulate = false;    // adds to c

  auto operator<=>(const Product&) const = default;  // NOLINT(modernize-use-nullptr): it sees a 0 that is not there
};

// Makes this thread's signals wait. oneDNN's deep f32 products move the stack pointer to the start of a heap block,
// where a handler's frame would overwrite the block before it.
class SignalsHeld {
 public:
  SignalsHeld();
  SignalsHeld(const SignalsHeld&) = delete;
  SignalsHeld& operator=(const SignalsHeld&) = delete;
  ~SignalsHeld();

 private:
  sigset_t before_{};
};

// Keeps generated code for every product that it meets, so callers draw their sizes from a small set. It is for one
// thread at a time, whose OpenMP thread count must be 1 and whose signals must be held.
class Multiplier {
 public:
  Multiplier();
  ~Multiplier();

  void multiply(const Product& product, Floats a, Floats b, float* c);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cairn
