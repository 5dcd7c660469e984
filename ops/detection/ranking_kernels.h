#pragma once

#include <array>

#include "engine/runtime/kernel.h"
#include "ops/detection/keys.h"

namespace cairn {

// Writes the `keep` smallest keys of a segment in rising order, and kNoKey where it has too few. Its other keys are
// distinct. A radix select finds a bound below which few enough keys lie to sort them in the scratch. Item: a segment.
struct SelectKeys {
  static constexpr int kRoom = 4096;
  static constexpr int kDigitBits = 11;
  static constexpr int kDigits = 1 << kDigitBits;
  static constexpr int kMostParts = 5;
  struct Scratch {
    SortKey keys[kRoom];
    int counts[kDigits];
    int digit;    // at which the count of keys reaches what is wanted
    int before;   // that digit
    int through;  // and with it
    int taken;
  };
  using Team = TeamOf<1024, Scratch>;

  SortKey* keys;    // lists, each of which is cut into `parts` segments
  SortKey* sorted;  // [segments, keep]
  Index keep;
  int parts;
  std::array<Index, kMostParts + 1> cuts;  // the first is 0, and the last the length of a list

  CAIRN_TEAM void operator()(Index segment, Team team) const {
    const Index part = segment % parts;
    const SortKey* own = keys + segment / parts * cuts[parts] + cuts[part];
    const Index length = cuts[part + 1] - cuts[part];
    SortKey* result = sorted + segment * keep;
    Scratch& scratch = team.scratch;

    // One round, unless more is to be kept than there is room for.
    Index done = 0;
    for (SortKey least = 0; done < keep;) {
      const auto wanted = static_cast<int>(smaller<Index>(keep - done, kRoom));
      const SortKey most = find_bound(team, own, length, least, wanted);
      team.once([&] { scratch.taken = 0; });
      team.each(length, [&](int i) {
        const SortKey key = own[i];
        if (key >= least && key <= most) scratch.keys[Team::take(scratch.taken) % kRoom] = key;
      });
      const int taken = smaller(scratch.taken, kRoom);
      const int padded = padded_size(taken);
      team.each(padded - taken, [&](int i) { scratch.keys[taken + i] = kNoKey; });
      team.sort(scratch.keys, padded);
      const int found = smaller(taken, wanted);
      team.each(found, [&](int i) { result[done + i] = scratch.keys[i]; });
      done += found;
      if (found < wanted) break;
      least = scratch.keys[found - 1] + 1;
    }
    team.each(keep - done, [&](int i) { result[done + i] = kNoKey; });
  }

  // To the power of two that a sort takes.
  CAIRN_SHARED static int padded_size(int keys) {
    int size = 1;
    while (size < keys) size *= 2;
    return size;
  }

  // The keys from `least` up to the result fit the scratch. They are at least `wanted`, or else all that there are.
  CAIRN_TEAM static SortKey find_bound(Team team, const SortKey* keys, Index length, SortKey least, int wanted) {
    constexpr SortKey kLast = kNoKey - 1;
    Scratch& scratch = team.scratch;
    if (length <= padded_size(wanted)) return kLast;
    SortKey low = 0;  // of the digit 0
    for (int shift = 64 - kDigitBits, below = 0;; shift = larger(shift - kDigitBits, 0)) {
      const SortKey from = larger(low, least);
      team.each(kDigits, [&](int digit) { scratch.counts[digit] = 0; });
      team.each(length, [&](int i) {
        const SortKey key = keys[i];
        const SortKey digit = (key - low) >> shift;
        if (key >= from && key != kNoKey && digit < kDigits) Team::take(scratch.counts[digit]);
      });
      const auto count_of = [&](int digit) { return scratch.counts[digit]; };
      const int all = team.scan(kDigits, count_of, [&](int digit, int earlier, int count) {
        if (below + earlier >= wanted || below + earlier + count < wanted) return;
        scratch.digit = digit;
        scratch.before = below + earlier;
        scratch.through = below + earlier + count;
      });
      if (below + all < wanted) return kLast;
      low += static_cast<SortKey>(scratch.digit) << shift;
      below = scratch.before;
      if (scratch.through <= kRoom || shift == 0) return smaller(low + ((SortKey{1} << shift) - 1), kLast);
    }
  }
};
CAIRN_CUDA_KERNEL(SelectKeys);

}  // namespace cairn
