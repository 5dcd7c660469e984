#include "engine/runtime/collective.h"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <random>

#include <netinet/in.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/cuda/diagnosis.h"
#include "tests/support/files.h"

namespace cairn {
namespace {

using Answers = std::vector<std::string>;
using RankBody = std::function<std::string(Device&, Collective&, int rank)>;

// What each forked rank returned or threw. It is empty for one that died.
Answers run_ranks(int ranks, const RankBody& body, DeviceChoice choice = DeviceChoice::cpu, bool one_host = true) {
  const test::TempFolder rendezvous;
  const auto answer_of = [&](int rank) { return rendezvous / fmt::format("answer-{}", rank); };
  std::vector<pid_t> children;
  for (int rank = 0; rank < ranks; ++rank) {
    write_file(answer_of(rank), "");
    if (children.emplace_back(fork()) != 0) continue;
    alarm(120);
    try {
      const auto device = open_device({choice, 1, rank});
      const auto collective = open_collective(*device, {rank, ranks, one_host, rendezvous.path()});
      write_file(answer_of(rank), body(*device, *collective, rank));
    } catch (const PeerLost&) {
      write_file(answer_of(rank), "peer lost");
    } catch (const std::exception& error) {
      write_file(answer_of(rank), error.what());
    }
    _exit(0);
  }
  Answers answers;
  for (int rank = 0; rank < ranks; ++rank) {
    waitpid(children[rank], nullptr, 0);
    answers.push_back(read_file(answer_of(rank)));
  }
  return answers;
}

constexpr std::array<Index, 4> kBucketSizes{1, 0, 1'000'003, 7};
constexpr Index kSummed = 1'000'011;

std::vector<float> share_of(int rank) {
  std::mt19937 random(rank);
  std::vector<float> values(kSummed);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return values;
}

std::string sum_buckets(Device& device, Collective& collective, int rank) {
  std::string bytes(kSummed * sizeof(float), '\0');
  const Buffer buffer = device.allocate(bytes.size());
  device.upload(buffer.get(), share_of(rank).data(), bytes.size());
  auto* bucket = reinterpret_cast<float*>(buffer.get());
  for (const Index size : kBucketSizes) collective.all_reduce(std::exchange(bucket, bucket + size), size);
  collective.join();
  device.download(bytes.data(), buffer.get(), bytes.size());
  collective.all_gather("");
  return bytes;
}

void expect_repeatable_sums(int ranks, DeviceChoice choice) {
  const Answers first = run_ranks(ranks, sum_buckets, choice);
  ASSERT_EQ(first[0].size(), kSummed * sizeof(float)) << first[0];
  EXPECT_EQ(std::ranges::count(first, first[0]), ranks);
  EXPECT_TRUE(run_ranks(ranks, sum_buckets, choice) == first);

  const auto* sums = reinterpret_cast<const float*>(first[0].data());
  std::vector<double> errors(sums, sums + kSummed);
  for (int rank = 0; rank < ranks; ++rank) {
    std::ranges::transform(errors, share_of(rank), errors.begin(), std::minus());
  }
  EXPECT_TRUE(std::ranges::all_of(errors, [&](double error) { return std::abs(error) < 1e-7 * ranks * ranks; }));
}

TEST(Collective, SumsHaveTheSameBitsOnEveryRankAndRun) {
  for (const int ranks : {2, 3}) expect_repeatable_sums(ranks, DeviceChoice::cpu);
}

// It forks, so it needs a process that has not used CUDA.
TEST(Nccl, SumsHaveTheSameBitsOnEveryCardAndRun) {
  const int cards = count_cards(DeviceChoice::automatic);
  if (cards < 2) GTEST_SKIP() << "NCCL needs two GPUs";
  expect_repeatable_sums(cards, DeviceChoice::cuda);
}

TEST(Collective, GathersBytesOfAnyLength) {
  const Answers sent{std::string("a\0b", 3), "", std::string(3'000'000, 'c')};
  const auto gather = [&](Device&, Collective& collective, int rank) {
    return collective.all_gather(sent[rank]) == sent && collective.all_gather("") == Answers(3) ? "right" : "wrong";
  };
  EXPECT_EQ(run_ranks(3, gather), Answers(3, "right"));
}

TEST(Collective, ASumDoesNotHoldUpItsCaller) {
  const test::TempFolder signs;
  const auto sum = [&](Device&, Collective& collective, int rank) {
    while (rank == 1 && !fs::exists(signs / "went on")) usleep(1000);
    float value = 1.0F + static_cast<float>(rank);
    collective.all_reduce(&value, 1);
    if (rank == 0) signs.write("went on", "");
    collective.join();
    return fmt::format("{}", value);
  };
  EXPECT_EQ(run_ranks(2, sum), Answers(2, "3"));
}

TEST(Collective, EverySurvivorLearnsOfADeadPeer) {
  for (const int ranks : {2, 3}) {
    for (const bool summing : {true, false}) {
      const auto lose_one = [&](Device& device, Collective& collective, int rank) {
        collective.all_gather("");
        if (rank == 1) raise(SIGKILL);
        return summing ? sum_buckets(device, collective, rank) : collective.all_gather("unharmed")[0];
      };
      Answers expected(ranks, "peer lost");
      expected[1] = "";
      EXPECT_EQ(run_ranks(ranks, lose_one), expected);
    }
  }
}

TEST(Collective, OneHostStaysOnLoopback) {
  const auto own_addresses = [](Device&, Collective& collective, int) {
    std::string addresses;
    for (int descriptor = 3; descriptor < 256; ++descriptor) {
      sockaddr_in address{};
      socklen_t size = sizeof address;
      if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size) != 0) continue;
      if (address.sin_family != AF_UNIX) addresses += fmt::format("{:x} ", ntohl(address.sin_addr.s_addr));
    }
    collective.all_gather("");
    return addresses;
  };
  EXPECT_THAT(run_ranks(2, own_addresses), testing::Each(testing::MatchesRegex("(7f000001 )+")));
}

TEST(Collective, SeveralHostsUseTheNamedInterface) {
  const auto greet = [](Device&, Collective& collective, int) { return collective.all_gather("met")[0]; };
  const test::ScopedVariable loopback("GLOO_SOCKET_IFNAME", "lo");
  EXPECT_EQ(run_ranks(2, greet, DeviceChoice::cpu, false), Answers(2, "met"));
  const test::ScopedVariable absent("GLOO_SOCKET_IFNAME", "absent0");
  EXPECT_THAT(run_ranks(2, greet, DeviceChoice::cpu, false),
              testing::Each(testing::AllOf(testing::HasSubstr("absent0"), testing::HasSubstr("GLOO_SOCKET_IFNAME"))));
}

}  // namespace
}  // namespace cairn
