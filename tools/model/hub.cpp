#include "tools/model/hub.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>

#include <curl/curl.h>

#include "engine/error.h"
#include "engine/safetensors.h"

namespace cairn {
namespace {

constexpr std::string_view kScheme = "hf://";

// The first of them that is set and not empty, or null.
const char* first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return nullptr;
}

fs::path cache_folder() {
  if (const char* cache = first_variable({"XDG_CACHE_HOME"})) return fs::path(cache) / "cairn";
  if (const char* home = first_variable({"HOME"})) return fs::path(home) / ".cache/cairn";
  reject("there is no folder for downloads: set HOME or XDG_CACHE_HOME");
}

bool is_hub_name(std::string_view name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, allowed);
}

struct Download {
  AtomicFile file;
  std::exception_ptr failure;  // an exception may not pass through libcurl

  static std::size_t receive(char* bytes, std::size_t, std::size_t count, void* self) {
    auto& download = *static_cast<Download*>(self);
    try {
      download.file.write({bytes, count});
      return count;
    } catch (const InputError&) {
      download.failure = std::current_exception();
      return 0;
    }
  }
};

void download_file(const std::string& url, const fs::path& path) {
  Download download{AtomicFile(path)};
  std::array<char, CURL_ERROR_SIZE> cause{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 30L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 120L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_USERAGENT, "cairn");
  set(CURLOPT_ERRORBUFFER, cause.data());
  set(CURLOPT_WRITEFUNCTION, &Download::receive);
  set(CURLOPT_WRITEDATA, &download);
  if (const char* file = first_variable({"CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"})) {
    set(CURLOPT_CAINFO, file);
  }
  if (const char* folder = first_variable({"SSL_CERT_DIR"})) set(CURLOPT_CAPATH, folder);

  const CURLcode result = curl_easy_perform(curl.get());
  if (download.failure) std::rethrow_exception(download.failure);
  if (result != CURLE_OK) {
    reject("cannot download {}: {}\nCheck the name, or fetch the file yourself and give its path", url, cause.data());
  }
  download.file.commit();
}

fs::path weights_path(const std::string& source) {
  if (!source.starts_with(kScheme)) return source;
  const std::string model = source.substr(kScheme.size());
  const std::size_t slash = model.find('/');
  if (slash == std::string::npos || !is_hub_name(model.substr(0, slash)) || !is_hub_name(model.substr(slash + 1))) {
    reject("{}: expected hf://OWNER/NAME", source);
  }
  return cache_folder() / "hub" / model / "model.safetensors";
}

}  // namespace

bool needs_download(const std::string& source) {
  return source.starts_with(kScheme) && !fs::exists(weights_path(source));
}

fs::path fetch_weights(const std::string& source) {
  fs::path path = weights_path(source);
  if (!needs_download(source)) return path;

  const char* mirror = first_variable({"HF_ENDPOINT"});
  std::string endpoint = mirror != nullptr ? mirror : "https://huggingface.co";
  if (endpoint.ends_with('/')) endpoint.pop_back();
  const std::string url = fmt::format("{}/{}/resolve/main/model.safetensors", endpoint, source.substr(kScheme.size()));
  fmt::print(stderr, "downloading {} to {}\n", source, path.string());
  download_file(url, path);
  try {
    const TensorFile checked(path);
  } catch (const InputError&) {
    fs::remove(path);  // such as a proxy's login page
    reject("cannot download {}: what arrived is not a safetensors file", url);
  }
  return path;
}

}  // namespace cairn
