#include <bit>
#include <cmath>

#include <gmock/gmock.h>

#include "engine/graph/floats.h"
#include "engine/graph/random.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

// The known answers for philox4x32-10 that Random123 publishes.
TEST(Philox, GivesThePublishedWords) {
  EXPECT_THAT(Random{}.words(0), ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT((Random{~0U, ~0U, ~0U, ~0U}.words(~0ULL)), ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
  EXPECT_THAT((Random{0xa4093822, 0x299f31d0, 0x13198a2e, 0x03707344}.words(0x85a308d3243f6a88)),
              ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

TEST(Philox, DrawsFollowFromTheWords) {
  EXPECT_EQ(Random{}.word(6), Random{}.words(1)[2]);
  EXPECT_EQ(Random{}.uniform(0), 0x0.6627e8p0F);
  EXPECT_EQ(Random{}.below(256, 1), 0xe1);
  EXPECT_LT(Random::unit(~0U), 1);
  EXPECT_EQ(random_purpose("foobar"), 0xbf9cf968);  // FNV-1a's published value
}

TEST(Bf16, RoundsToTheNearestEvenAndKeepsNaN) {
  EXPECT_EQ(from_bf16(to_bf16(1 + 0x1p-8F)), 1);
  EXPECT_EQ(from_bf16(to_bf16(1 + 0x1.1p-8F)), 1 + 0x1p-7F);
  EXPECT_EQ(from_bf16(to_bf16(-1 - 0x3p-8F)), -1 - 0x1p-6F);
  for (const std::uint32_t bits : {0x7F800001U, 0x7FFFFFFFU, 0xFFFFFFFFU}) {
    EXPECT_TRUE(std::isnan(from_bf16(to_bf16(std::bit_cast<float>(bits)))));
  }
}

}  // namespace
}  // namespace cairn::test
