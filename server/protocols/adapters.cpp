#include "server/protocols/adapters.h"

#include <algorithm>
#include <array>

#include "common/text.h"
#include "server/protocols/drive/drive.h"
#include "server/protocols/git/git.h"
#include "server/protocols/github/github.h"
#include "server/protocols/huggingface/hub.h"
#include "server/protocols/lfs/lfs.h"
#include "server/protocols/oci/registry.h"
#include "server/protocols/s3/s3.h"

namespace mm {
namespace {

const Protocol plain_http;
const GitHub github;
const Drive drive;
const huggingface::Hub hub;

const oci::Registry registry;
const git::Git git_http;
const lfs::Lfs git_lfs;

// Those that know a URL by its path come first, since one host may speak several protocols.
const std::array<const Protocol*, 7> all_adapters = {&registry, &git_http, &git_lfs,      &hub,
                                                     &github,   &drive,    &s3::adapter()};
const std::array<const RepositoryProtocol*, 1> repository_adapters = {&hub};

template <class Predicate>
const RepositoryProtocol* first_where(Predicate predicate) {
  const auto* const found = std::ranges::find_if(repository_adapters, predicate);
  return found == repository_adapters.end() ? nullptr : *found;
}

const RepositoryProtocol* protocol_of_name(std::string_view name) {
  return first_where([&](auto* each) { return istarts_with(trim(name), each->names().scheme); });
}

}  // namespace

std::span<const RepositoryProtocol* const> repository_protocols() { return repository_adapters; }

const Protocol& protocol_for(const Url& url) {
  for (const Protocol* adapter : all_adapters) {
    if (adapter->serves(url)) return *adapter;
  }
  return plain_http;
}

const RepositoryProtocol* repository_protocol_for(const Url& url) {
  return first_where([&](auto* each) { return each->serves(url); });
}

std::optional<Resource> resource_of(const Url& url) {
  const RepositoryProtocol* protocol = repository_protocol_for(url);
  return protocol != nullptr ? protocol->parse(url) : std::nullopt;
}

std::optional<Resource> resource_behind(const Url& url) {
  const RepositoryProtocol* protocol = repository_protocol_for(url);
  return protocol != nullptr ? resource_of(protocol->usual_url(url).value_or(url)) : std::nullopt;
}

std::optional<Resource> resource_of_key(std::string_view key) {
  // Eviction asks this of every key, and most are not worth parsing.
  if (first_where([&](auto* each) { return key.starts_with(each->names().origin); }) == nullptr)
    return std::nullopt;
  const Result<Url> url = Url::parse(key);
  return url ? resource_of(*url) : std::nullopt;
}

bool is_revision_name(std::string_view text) { return protocol_of_name(text) != nullptr; }

Result<Resource> parse_revision_name(std::string_view name) {
  const RepositoryProtocol* protocol = protocol_of_name(name);
  // If no adapter matches, the first one gives an error that says how a name is written.
  return (protocol != nullptr ? protocol : repository_adapters.front())->parse_name(name);
}

bool is_expected_absence(const Error& error) {
  return first_where([&](auto* each) { return each->is_expected_absence(error); }) != nullptr;
}

}  // namespace mm
