#include "models/weights/hub.h"

#include <future>

#include "engine/io/safetensors.h"
#include "tests/support/mock_hub.h"
#include "tests/support/training.h"
#include "tools/config/config.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;

class Hub : public TrainingTest {
 protected:
  static constexpr std::size_t kCut = 10000;  // bytes that a cut answer lacks

  Hub() { mock_.publish("main", {commit_, weights_}); }

  std::string tensor_bytes(float value) const {
    write_tensors(folder_ / "served", {{"a", {8192}, std::vector<float>(8192, value)}});
    return read_file(folder_ / "served");
  }
  static std::string fetch(const std::string& revision = "") {
    return read_file(fetch_weights("hf://owner/name" + revision));
  }
  static Arguments from_hub() { return settings({"model.backbone.weights=hf://owner/name", "solver.iterations=1"}); }

  static MockServer::Mishap answer(int status, const std::string& headers = "", const std::string& body = "") {
    return [=](const std::string&) { return http_answer(status, headers, body); };
  }
  static std::string cut(const std::string& usual) { return usual.substr(0, usual.size() - kCut); }
  static std::string zeroed(std::string usual) { return usual.replace(usual.size() - 4096, 4096, 4096, '\0'); }
  auto asks_for_the_rest() const { return HasSubstr(fmt::format("Range: bytes={}-", weights_.size() - kCut)); }

  static bool soon(const std::function<bool()>& happened) {
    for (int tries = 0; tries < 2000 && !happened(); ++tries) usleep(10000);
    return happened();
  }
  bool is_cut_short() const {
    std::error_code absent;
    return fs::file_size(partial_, absent) == weights_.size() - kCut;
  }

  MockHub mock_{folder_.path()};
  std::string commit_ = std::string(40, 'a');
  std::string weights_ = tensor_bytes(1.1F);
  fs::path cache_ = folder_ / "huggingface/hub/models--owner--name";
  fs::path blob_ = cache_ / "blobs" / MockHub::sha256(weights_);
  fs::path partial_ = blob_.string() + ".incomplete";
  fs::path snapshot_ = cache_ / "snapshots" / commit_ / "model.safetensors";
};

TEST_F(Hub, FillsTheCacheOfHuggingfaceHubOnce) {
  EXPECT_EQ(fetch_weights("hf://owner/name"), snapshot_);
  EXPECT_TRUE(read_file(snapshot_) == weights_);
  EXPECT_EQ(fs::read_symlink(snapshot_), "../../blobs" / blob_.filename());
  EXPECT_EQ(read_file(cache_ / "refs/main"), commit_);
  mock_.hub.requests();
  EXPECT_TRUE(fetch() == weights_);
  EXPECT_THAT(mock_.hub.requests(), IsEmpty());
}

TEST_F(Hub, FindsItsCacheAsHuggingfaceHubDoes) {
  const ScopedVariable user("HOME", folder_.path());
  const ScopedVariable home("HF_HOME", "~/home");
  EXPECT_EQ(fetch_weights("hf://owner/name"), folder_ / "home" / snapshot_.lexically_relative(folder_ / "huggingface"));
  const ScopedVariable cache("HF_HUB_CACHE", folder_ / "models");
  EXPECT_EQ(fetch_weights("hf://owner/name"), folder_ / "models" / snapshot_.lexically_relative(cache_.parent_path()));
}

TEST_F(Hub, KeepsOnlyBytesWithTheHubsChecksum) {
  mock_.store.plan(zeroed, 4);
  EXPECT_THAT([] { fetch(); }, is_rejected("did not have the hub's checksum"));
  EXPECT_TRUE(fs::is_empty(cache_ / "blobs"));
  EXPECT_TRUE(fetch() == weights_);
}

TEST_F(Hub, ReplacesAFileThatWasDamagedInTheCache) {
  write_file(fs::canonical(fetch_weights("hf://owner/name")), zeroed(weights_));
  {
    const ScopedVariable offline("HF_HUB_OFFLINE", "1");
    EXPECT_THAT(train("run", from_hub(), 2).err, HasSubstr("model.safetensors is damaged"));
  }
  EXPECT_TRUE(fetch() == weights_);
}

TEST_F(Hub, RetriesFailuresThatMayPass) {
  mock_.hub.plan(answer(429, "RateLimit: \"resolvers\";r=0;t=2\r\n"));
  mock_.hub.plan(answer(503, "Retry-After: 0\r\n"));
  mock_.store.plan(answer(500, "Retry-After: 0\r\n", "<html>Sorry</html>"));
  mock_.store.plan(cut);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_TRUE(fetch() == weights_);
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::seconds(2 + 1));
  EXPECT_THAT(mock_.store.requests(),
              ElementsAre(Not(HasSubstr("Range")), Not(HasSubstr("Range")), asks_for_the_rest()));
}

TEST_F(Hub, ContinuesWhateverWasLeft) {
  for (const std::string& left : {cut(weights_), weights_, weights_ + "more", zeroed(cut(weights_))}) {
    fs::remove_all(cache_);
    write_file(partial_, left);
    EXPECT_TRUE(fetch() == weights_);
    EXPECT_FALSE(fs::exists(partial_));
  }
  fs::remove_all(cache_);
  write_file(partial_, cut(weights_));
  mock_.store.requests();
  mock_.store.plan(answer(200, "", weights_));  // a server that knows no ranges
  EXPECT_TRUE(fetch() == weights_);
  EXPECT_THAT(mock_.store.requests(), SizeIs(1));
}

TEST_F(Hub, LeavesNothingThatLooksWholeAfterCtrlC) {
  mock_.store.plan(cut);
  mock_.store.stall(true);
  Process process(train_command("run", from_hub()), folder_.path());
  ASSERT_TRUE(soon([&] { return is_cut_short(); })) << process.err();
  process.signal(SIGINT);
  EXPECT_EQ(process.wait().status, 128 + SIGINT);
  EXPECT_FALSE(fs::exists(blob_) || fs::is_symlink(snapshot_));

  mock_.store.stall(false);
  EXPECT_TRUE(fetch() == weights_);
  EXPECT_THAT(mock_.store.requests(), ElementsAre(Not(HasSubstr("Range")), asks_for_the_rest()));
}

TEST_F(Hub, HasOneDownloaderForAllProcessesAndRanks) {
  mock_.store.plan(cut);
  mock_.store.stall(true);
  Process first(train_command("first", from_hub()), folder_.path());
  ASSERT_TRUE(soon([&] { return is_cut_short(); })) << first.err();
  Process second(train_command("second", from_hub() + Arguments{"--ranks", "2"}), folder_.path());
  EXPECT_TRUE(soon([&] { return occurrences(second.err(), "waiting for another process") == 2; })) << second.err();
  mock_.store.stall(false);
  for (Process* process : {&first, &second}) EXPECT_THAT(process->wait().err, HasSubstr("conv1.weight is missing"));
  EXPECT_THAT(mock_.store.requests(), ElementsAre(Not(HasSubstr("Range")), asks_for_the_rest()));
}

TEST_F(Hub, GivesTheSameFileToDownloadersThatNoLockKeepsApart) {
  fetch();
  const fs::path lock = cache_.parent_path() / ".locks" / cache_.filename() / (blob_.filename() += ".lock");
  ASSERT_TRUE(fs::remove(lock));
  fs::create_directory(lock);  // which cannot be opened for writing, nor therefore locked
  for (int round = 0; round < 10; ++round) {
    for (const char* part : {"blobs", "snapshots"}) fs::remove_all(cache_ / part);
    std::array<std::future<std::string>, 3> downloads;
    for (auto& download : downloads) download = std::async(std::launch::async, [] { return fetch(); });
    for (auto& download : downloads) EXPECT_TRUE(download.get() == weights_);
  }
}

TEST_F(Hub, NamesTheCauseOfEachFailure) {
  const auto expect = [&](const MockServer::Mishap& mishap, const std::string& cause, int tries = 1) {
    mock_.hub.plan(mishap, tries);
    EXPECT_THAT([] { fetch(); },
                testing::ThrowsMessage<InputError>(AllOf(HasSubstr(cause), Not(HasSubstr("the name")))));
    EXPECT_THAT(mock_.hub.requests(), SizeIs(tries)) << cause;
  };
  expect(answer(403, "X-Error-Code: GatedRepo\r\n"), "accept its terms");
  expect(answer(404, "X-Error-Code: EntryNotFound\r\n"), "has no model.safetensors");
  expect(answer(429, "Retry-After: 0\r\n"), "too many requests", 6);
  expect(answer(502, "Retry-After: 0\r\n"), "the server is failing (HTTP 502)", 6);
  expect(answer(200, "", "<html>Please log in</html>"), "no commit and checksum");
  expect(answer(200, fmt::format("X-Repo-Commit: {}\r\nETag: ../../x\r\n", commit_)), "no commit and checksum");
  const ScopedVariable token("HF_TOKEN", "expired");
  expect(answer(401), "the token is refused");

  EXPECT_THAT([] { fetch("@v9"); }, is_rejected("no revision v9"));
  EXPECT_THAT([] { fetch_weights("hf://owner/other"); }, is_rejected("owner/other", "no such model"));
  for (const char* source : {"hf://name", "hf://../name", "hf://a/b/c", "hf://a/", "hf://a/b?c", "hf://a/b@",
                             "hf://a/b@../c", "hf://a/b@/c"}) {
    EXPECT_THAT([&] { fetch_weights(source); }, is_rejected("hf://OWNER/NAME"));
  }
  folder_.write("huggingface/hub/models--owner--name/blobs", "in the way");
  EXPECT_THAT([] { fetch(); }, fails_with<StorageError>("blobs", "cannot write"));
}

TEST_F(Hub, SendsTheTokenToTheHubAlone) {
  const auto expect_sent = [&](const auto& matcher) {
    fs::remove_all(cache_);
    EXPECT_TRUE(fetch() == weights_);
    EXPECT_THAT(mock_.hub.requests(), AllOf(Not(IsEmpty()), Each(matcher)));
    EXPECT_THAT(mock_.store.requests(), ElementsAre(Not(HasSubstr("Authorization"))));
  };
  folder_.write("huggingface/token", "stored\n");
  expect_sent(HasSubstr("Authorization: Bearer stored\r\n"));
  const ScopedVariable token("HF_TOKEN", "given");
  expect_sent(HasSubstr("Authorization: Bearer given\r\n"));
  const ScopedVariable unwanted("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
  expect_sent(Not(HasSubstr("Authorization")));
  const ScopedVariable login("HF_ENDPOINT", "http://me:a%40b@" + mock_.hub.address());
  expect_sent(HasSubstr("Authorization: Basic bWU6YUBi\r\n"));  // me:a@b
}

TEST_F(Hub, NeverPrintsThePasswordOfItsEndpoint) {
  for (const std::string start : {"http://me:sesame", "http://me:sesame/sesame#@sesame", "me:sesame"}) {
    const ScopedVariable endpoint("HF_ENDPOINT", start + "@" + mock_.hub.address());
    mock_.hub.plan(answer(503, "Retry-After: 0\r\n"));
    mock_.hub.plan(answer(401));
    const Outcome outcome = train("run", from_hub(), 2);
    EXPECT_THAT(outcome.out + outcome.err, AllOf(HasSubstr("login in HF_ENDPOINT"), Not(HasSubstr("sesame"))));
  }
}

TEST_F(Hub, FetchesABranchATagOrACommit) {
  const std::string other = tensor_bytes(2);
  const std::string commit(40, 'b');
  mock_.publish("refs%2Fpr%2F1", {commit, other});
  EXPECT_TRUE(fetch("@refs/pr/1") == other);
  EXPECT_EQ(read_file(cache_ / "refs/refs/pr/1"), commit);
  EXPECT_TRUE(fetch("@" + commit_) == weights_);
  EXPECT_TRUE(fetch() == weights_);
  EXPECT_TRUE(fetch("@" + commit) == other);
  EXPECT_THAT(mock_.store.requests(), SizeIs(2));
}

TEST_F(Hub, AsksForNothingWhenOffline) {
  const ScopedVariable offline("HF_HUB_OFFLINE", "True");
  EXPECT_THAT([] { fetch(); }, is_rejected("HF_HUB_OFFLINE", cache_.parent_path().string()));
  // As timm leaves it, without config.json.
  write_file(blob_, weights_);
  write_file(cache_ / "refs/main", commit_);
  fs::create_directories(snapshot_.parent_path());
  fs::create_symlink(blob_, snapshot_);
  EXPECT_THAT(train("run", from_hub(), 2).err,
              AllOf(HasSubstr("warning: cannot download config.json"), HasSubstr("conv1.weight is missing")));
  EXPECT_THAT(mock_.hub.requests(), IsEmpty());
}

TEST_F(Hub, UsesAManualCopyOnlyWithoutTheHub) {
  const fs::path copy = folder_.write("cairn/hub/owner/name/model.safetensors", tensor_bytes(2));
  EXPECT_TRUE(fetch() == weights_);
  fs::remove_all(cache_);
  EXPECT_THAT([] { fetch("@v9"); }, is_rejected("no revision"));
  mock_.hub.stop();
  EXPECT_THAT(train("run", from_hub(), 2).err, AllOf(HasSubstr("Using " + copy.string()),
                                                     HasSubstr("conv1.weight is missing"), Not(HasSubstr("again"))));
}

class TimmWeights : public Hub {
 protected:
  static constexpr std::array<float, 3> kHalf{127.5, 127.5, 127.5};

  // A ResNet-18 under timm's names, without the statistics of batch norm.
  std::string resnet_bytes() const {
    const std::vector<float> values(512 * 512 * 9, 0.01F);
    std::vector<TensorView> tensors;
    const auto add = [&](const std::string& conv, const std::string& norm, Index outputs, Index inputs, Index side) {
      tensors.push_back(
          {conv + ".weight", {outputs, inputs, side, side}, std::span(values).first(outputs * inputs * side * side)});
      for (const char* leaf : {".weight", ".bias"}) {
        tensors.push_back({norm + leaf, {outputs}, std::span(values).first(outputs)});
      }
    };
    add("conv1", "bn1", 64, 3, 7);
    for (int block = 0; block < 8; ++block) {
      const std::string name = fmt::format("layer{}.{}.", 1 + block / 2, block % 2);
      const Index width = 64 << (block / 2);
      const Index inputs = block % 2 == 0 && block > 0 ? width / 2 : width;
      add(name + "conv1", name + "bn1", width, inputs, 3);
      add(name + "conv2", name + "bn2", width, width, 3);
      if (inputs != width) add(name + "downsample.0", name + "downsample.1", width, inputs, 1);
    }
    write_tensors(folder_ / "local/model.safetensors", tensors);
    return read_file(folder_ / "local/model.safetensors");
  }

  InputOptions input_of(const fs::path& run) const {
    const TensorFile model(folder_ / run / "model.safetensors");
    return parse_config(model.metadata().at("config"), model.path()).input;
  }

  json config_{{"architecture", "resnet18"}, {"pretrained_cfg", {{"mean", {0.5, 0.5, 0.5}}, {"std", {0.5, 0.5, 0.5}}}}};
};

TEST_F(TimmWeights, GiveANewRunTheirMeanAndDeviation) {
  mock_.publish("main", {commit_, resnet_bytes(), config_.dump()});
  EXPECT_THAT(train("run", from_hub()).err,
              AllOf(HasSubstr("input.mean is [127.5, "), Not(HasSubstr("was trained with"))));
  EXPECT_EQ(input_of("run").mean, kHalf);
  EXPECT_EQ(input_of("run").std, kHalf);
  train("run", from_hub());  // it is still the same run

  EXPECT_THAT(train("own", from_hub() + settings({"input={mean: [1, 2, 3], order: bgr}"})).err,
              AllOf(HasSubstr("was trained with input.mean: [127.5, "), HasSubstr("with input.order: rgb")));
  EXPECT_THAT(input_of("own").mean, ElementsAre(1, 2, 3));
  EXPECT_EQ(input_of("own").std, kHalf);
}

TEST_F(TimmWeights, LeaveARunThatHasBegunAsItIs) {
  resnet_bytes();
  const Arguments local = settings({"model.backbone.weights=local/model.safetensors", "solver.iterations=1"});
  train("begun", local);
  folder_.write("local/config.json", config_.dump());
  train("begun", local);
  cairn({"resume", "begun", "--set", "solver.iterations=2"});
  EXPECT_EQ(input_of("begun").mean, InputOptions().mean);
  train("new", local);
  EXPECT_EQ(input_of("new").mean, kHalf);
}

TEST_F(TimmWeights, AreRefusedUnlessTheyAreOfAPlainResNet) {
  const auto expect_refusal = [&](const json& change, const std::string& cause) {
    json config = config_;
    config.merge_patch(change);
    mock_.publish("main", {commit_, weights_, config.dump()});
    fs::remove_all(cache_);
    EXPECT_THAT(train("run", from_hub(), 2).err, HasSubstr(cause));
  };
  for (const char* variant : {"resnetaa50", "resnetblur50"}) expect_refusal({{"architecture", variant}}, variant);
  expect_refusal({{"model_args", {{"act_layer", "silu"}, {"drop_rate", 0.1}}}}, "act_layer");
  expect_refusal({{"pretrained_cfg", {{"std", {1, 1, 0}}}}}, "std should be three numbers");
  EXPECT_THAT(mock_.store.requests(), IsEmpty());
}

}  // namespace
}  // namespace cairn::test
