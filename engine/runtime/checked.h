#pragma once

// Views through which kernels read whatever came from data. A bad value is written to the fault record and replaced
// by a harmless one, so a kernel needs no error path and never leaves its tensors.

#include <cmath>
#include <cstdint>

#include "engine/graph/portable.h"

namespace cairn {

enum class Check : std::int32_t { none, index, count, coordinate, order, finite };

// The first failed check since the host cleared it. While it is set, the optimiser leaves the weights alone.
struct FaultRecord {
  std::int32_t raised = 0;
  std::int32_t node = 0;
  Check check = Check::none;
  float value = 0;
  Index index = 0;  // the value, where it is an integer
  Index element = 0;
  Index limit = 0;
};

struct Guard {
  FaultRecord* record = nullptr;
  std::int32_t node = 0;

  CAIRN_SHARED void raise(Check check, Index element, Index index, float value, Index limit) const {
#ifdef __CUDA_ARCH__
    if (atomicExch(&record->raised, 1) != 0) return;
#else
    if (__atomic_exchange_n(&record->raised, 1, __ATOMIC_RELAXED) != 0) return;
#endif
    record->node = node;
    record->check = check;
    record->value = value;
    record->index = index;
    record->element = element;
    record->limit = limit;
  }

  CAIRN_SHARED float finite(float value, Index element) const {
    if (std::isfinite(value)) return value;
    raise(Check::finite, element, 0, value, 0);
    return 0;
  }
};

// Integers in [0, limit).
struct Indices {
  const std::int32_t* data = nullptr;
  Index limit = 1;
  Guard guard;

  CAIRN_SHARED Index operator[](Index element) const {
    const Index value = data[element];
    if (value >= 0 && value < limit) return value;
    guard.raise(Check::index, element, value, 0, limit);
    return 0;
  }
};

// How many rows of a tensor are live, in [0, capacity]. Without data, all are.
struct Count {
  const std::int32_t* data = nullptr;
  Index capacity = 0;
  Guard guard;

  CAIRN_SHARED Index operator[](Index element) const {
    if (data == nullptr) return capacity;
    const Index value = data[element];
    if (value >= 0 && value <= capacity) return value;
    guard.raise(Check::count, element, value, 0, capacity);
    return 0;
  }
  CAIRN_SHARED Index operator*() const { return (*this)[0]; }
};

// Finite floats.
struct Finite {
  const float* data = nullptr;
  Guard guard;

  CAIRN_SHARED float operator[](Index element) const { return guard.finite(data[element], element); }
};

}  // namespace cairn
