#include "engine/cuda/diagnosis.h"
#include "engine/cuda/health.h"
#include "engine/runtime/device.h"
#include "tests/support/files.h"

namespace cairn {
namespace {

using test::is_rejected;
using testing::AllOf;
using testing::HasSubstr;

CudaFacts sound_machine() {
  return {.runtime = 13000,
          .driver = 13000,
          .cudnn_runtime = 13000,
          .card = CardFacts{"NVIDIA H100", "0000:3B:00.0", 90},
          .targets = "90",
          .cudnn_capability = 121,
          .libraries = {{"cuDNN", 91900, 91900}}};
}

CudaFacts failing_to_start(int driver, int error) {
  CudaFacts facts = sound_machine();
  facts.driver = driver;
  facts.start_error = error;
  facts.start_error_name = "cudaErrorSomething";
  facts.card.reset();
  return facts;
}

// Everything that is not fine, a line each.
std::string complaints(const CudaFacts& facts) {
  std::string lines;
  for (const auto& [level, text, remedy] : diagnose(facts)) {
    EXPECT_EQ(remedy.empty(), level == Finding::Level::fine) << text;
    if (level == Finding::Level::fine) continue;
    lines += fmt::format("{}: {}: {}\n", level == Finding::Level::error ? "error" : "warning", text, remedy);
  }
  return lines;
}

template <class... Parts>
auto is_one(const char* level, const Parts&... parts) {
  return AllOf(testing::StartsWith(level), testing::MatchesRegex("[^\n]*\n"), HasSubstr(parts)...);
}

TEST(CudaDiagnosis, MemoryThatOthersHoldIsNoticed) {
  CudaFacts facts = sound_machine();
  facts.total_bytes = std::size_t{80} << 30;
  facts.free_bytes = std::size_t{79} << 30;
  EXPECT_EQ(complaints(facts), "");
  facts.free_bytes = std::size_t{20} << 30;
  EXPECT_THAT(complaints(facts), is_one("warning", "20480 of its 81920 MiB", "nvidia-smi"));
  facts.free_bytes = std::size_t{1} << 30;
  EXPECT_THAT(complaints(facts), is_one("error", "1024 of its"));
}

TEST(CudaDiagnosis, APartOfCudnnThatIsMissingIsNamed) {
  CudaFacts facts = sound_machine();
  facts.cudnn_error = "libcudnn_graph.so.9: cannot open shared object file";
  EXPECT_THAT(complaints(facts), is_one("error", "cuDNN is incomplete", "libcudnn_graph.so.9"));
}

TEST(CudaDiagnosis, ASoundMachinePasses) {
  EXPECT_EQ(complaints(sound_machine()), "");
  EXPECT_NO_THROW(require_usable(sound_machine()));
}

TEST(CudaDiagnosis, EachFailureToStartHasOneCause) {
  EXPECT_THAT(complaints(failing_to_start(0, 35)), is_one("error", "no NVIDIA driver", "CUDA 13.0 or later"));
  EXPECT_THAT(complaints(failing_to_start(12040, 35)), is_one("error", "supports CUDA 12.4", "uses CUDA 13.0"));
  EXPECT_THAT(complaints(failing_to_start(0, 34)), is_one("error", "stub"));
  EXPECT_THAT(complaints(failing_to_start(0, 803)), is_one("error", "reboot"));
  EXPECT_THAT(complaints(failing_to_start(13000, 100)), is_one("error", "CUDA_VISIBLE_DEVICES"));
  EXPECT_THAT(complaints(failing_to_start(13000, 2)), is_one("error", "memory is full"));
  EXPECT_THAT(complaints(failing_to_start(13000, 999)), is_one("error", "cudaErrorSomething", "nvidia-smi"));
  EXPECT_THAT([] { require_usable(failing_to_start(0, 35)); }, is_rejected("no NVIDIA driver", "device=cpu"));
}

TEST(CudaDiagnosis, TargetsAreComparedWithTheCard) {
  const auto judge = [](const char* targets, int capability, int runtime = 13000) {
    CudaFacts facts = sound_machine();
    facts.targets = targets;
    facts.card->capability = capability;
    facts.runtime = runtime;
    return complaints(facts);
  };
  EXPECT_EQ(judge("80-real", 89), "");
  EXPECT_EQ(judge("75-real 90a-real 120", 90), "");
  EXPECT_EQ(judge("90", 90, 13020), "");  // machine code needs no newer driver
  EXPECT_THAT(judge("86", 80), is_one("error", "none runs on sm_80", "ARCHITECTURES=80"));
  EXPECT_THAT(judge("90-real", 120), is_one("error", "none runs on sm_120"));
  EXPECT_THAT(judge("90", 120), is_one("warning", "must first compile", "ARCHITECTURES=120"));
  EXPECT_THAT(judge("90-virtual", 90), is_one("warning", "must first compile"));
  EXPECT_THAT(judge("90", 120, 13020), is_one("error", "driver is too old"));
  EXPECT_THAT(judge("90", 61), is_one("error", "sm_61", "sm_75 or later"));
}

TEST(CudaDiagnosis, ANewBuildRunsOnTheOldestHostAndNoOlder) {
  const auto judge = [](int driver, int cudnn, int cublas, int nccl) {
    CudaFacts facts = sound_machine();
    facts.runtime = 13050;
    facts.driver = driver;
    facts.libraries = {{"cuDNN", 92900, cudnn}, {"cuBLAS", 131100, cublas}, {"NCCL", 23203, nccl}};
    return complaints(facts);
  };
  EXPECT_EQ(judge(13000, 91900, 130100, 22809), "");
  EXPECT_EQ(judge(14000, 93001, 131200, 23300), "");
  EXPECT_THAT(judge(12090, 91900, 130100, 22809), is_one("error", "supports CUDA 12.9", "CUDA 13.0 or later"));
  EXPECT_THAT(judge(13000, 91801, 130100, 22809), is_one("error", "cuDNN 9.18.1", "with 9.29.0", "install 9.19.0"));
  EXPECT_THAT(judge(13000, 100000, 130100, 22809), is_one("error", "cuDNN 10.0.0"));
  EXPECT_THAT(judge(13000, 91900, 130002, 22809), is_one("error", "cuBLAS 13.0.2", "install 13.1.0"));
  EXPECT_THAT(judge(13000, 91900, 130100, 22707), is_one("error", "NCCL 2.27.7", "install 2.28.0"));
}

TEST(CudaDiagnosis, LesserTroublesAreWarnings) {
  CudaFacts facts = sound_machine();
  facts.card->watchdog = true;
  EXPECT_THAT(complaints(facts), is_one("warning", "watchdog"));
  facts = sound_machine();
  facts.cudnn_capability = 89;
  EXPECT_THAT(complaints(facts), is_one("warning", "up to sm_89"));
  facts = sound_machine();
  facts.cudnn_runtime = 12090;
  EXPECT_THAT(complaints(facts), is_one("warning", "CUDA 12.9", "nvidia-cudnn-cu13"));
}

TEST(CudaDiagnosis, WithoutACardAutoIsTheCpuAndCudaIsRefused) {
  if (cuda_card_present()) GTEST_SKIP() << "this machine has a card";
  EXPECT_NE(open_device({})->target(), Target::cuda);
  EXPECT_THAT([] { open_device({.choice = DeviceChoice::cuda}); },
              is_rejected("cannot use an NVIDIA GPU", "device=cpu"));
}

#ifdef CAIRN_HAS_CUDA
// This fails if a library numbers its versions otherwise than its header, or if too old a copy is loaded.
TEST(CudaDiagnosis, TheLoadedLibrariesAreAccepted) {
  const CudaFacts facts = gather_cuda_facts();
  ASSERT_GE(facts.libraries.size(), 2);
  CudaFacts with_a_card = sound_machine();
  with_a_card.libraries = facts.libraries;
  EXPECT_EQ(complaints(with_a_card), "");
  EXPECT_EQ(facts.cudnn_runtime / 1000, facts.runtime / 1000);
  EXPECT_THAT(facts.cudnn_capability, AllOf(testing::Ge(100), testing::Lt(300)));
}
#endif

TEST(CardHealth, ListsEachCardWithItsProcesses) {
  EXPECT_EQ(describe_cards("00000000:3B:00.0, 88, 1200 MHz, 1980 MHz, 0x0000000000000044, 17, 1, Disabled, 70100 MiB, "
                           "81559 MiB, NVIDIA H100 80GB HBM3\n"
                           "00000000:5E:00.0, [N/A], 300 MHz, 2100 MHz, 0x0000000000000000, [N/A], N/A, Enabled, "
                           "412 MiB, 8192 MiB, NVIDIA GeForce RTX 2080\n",
                           "00000000:5E:00.0, 77, [N/A], [Not Found]\n"
                           "00000000:3B:00.0, 4121, 70000 MiB, /opt/my tools, old/python\n"),
            "NVIDIA H100 80GB HBM3 at 00000000:3B:00.0\n"
            "  heat     88 °C\n"
            "  clock    1200 MHz of 1980 MHz, held back by: power cap, heat (hardware)\n"
            "  ECC      17 corrected, 1 uncorrected\n"
            "  memory   70100 MiB of 81559 MiB in use\n"
            "  process  4121 (/opt/my tools, old/python) holds 70000 MiB\n"
            "NVIDIA GeForce RTX 2080 at 00000000:5E:00.0\n"
            "  heat     unknown\n"
            "  clock    300 MHz of 2100 MHz, held back by: nothing\n"
            "  ECC      unknown corrected, unknown uncorrected\n"
            "  display  active, so a watchdog may end long kernels\n"
            "  memory   412 MiB of 8192 MiB in use\n"
            "  process  77 (unknown) holds unknown\n");
}

TEST(CardHealth, PassesOnWhatIsNoAnswer) {
  const std::string lost = "Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error\n";
  EXPECT_EQ(describe_cards(lost + "\n", lost), "nvidia-smi: " + lost);
  EXPECT_EQ(describe_cards("00000000:3B:00.0, 88, ", ""), "nvidia-smi: 00000000:3B:00.0, 88, \n");
  EXPECT_EQ(describe_cards("", ""), "nvidia-smi gave no answer\n");
}

}  // namespace
}  // namespace cairn
