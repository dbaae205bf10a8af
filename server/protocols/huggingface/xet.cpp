#include "server/protocols/huggingface/xet.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/encoding.h"
#include "common/json.h"
#include "common/query.h"
#include "common/text.h"
#include "server/protocols/huggingface/hub.h"

namespace mm::huggingface {
namespace {

constexpr std::uint64_t chunk_size = 64 * kib;
constexpr std::uint64_t chunk_header_size = 8;

std::uint64_t chunks_in(std::uint64_t size) { return (size + chunk_size - 1) / chunk_size; }

// What stands in for Xet's storage, for one revision.
std::string storage_url(const Resource& resource, std::string_view endpoint) {
  return fmt::format("{}/api/{}/xet/{}", endpoint, resource.repository, resource.revision);
}

Document json_document(const nlohmann::json& value) {
  return {200, {{"Content-Type", "application/json"}}, dump_json(value)};
}

}  // namespace

ChunkTransfer::Step Xet::step_of(const Resource& resource) const {
  if (operation_of(resource) == "xet-read-token") return Grant();
  const auto [location, query] = cut(rest_of(resource), '?');
  const std::vector<std::string_view> segments = split(location, '/');
  if (segments.size() == 3 && segments[0] == "v1" && segments[1] == "reconstructions")
    return Plan{std::string(segments[2])};
  if (segments.size() < 2 || segments[0] != "xorbs") return {};
  const ByteRange range{parse_number(query_value(query, "offset")).value_or(0),
                        parse_number(query_value(query, "limit")).value_or(0)};
  if (range.empty() || range.size() > largest_piece) return {};
  return Piece{percent_decode(cut(location.substr(1), '/').second), range,
               query_value(query, "token")};
}

Document Xet::grant(const Resource& resource, std::string_view endpoint, std::string_view ticket,
                    Time now) const {
  const std::string storage = storage_url(resource, endpoint);
  const std::int64_t expiry = (now + 24h).time_since_epoch() / 1s;
  Document document =
      json_document({{"casUrl", storage}, {"accessToken", ticket}, {"exp", expiry}});
  // Some clients read these, and not the body.
  document.fields.add("X-Xet-Cas-Url", storage);
  document.fields.add("X-Xet-Access-Token", ticket);
  document.fields.add("X-Xet-Token-Expiration", std::to_string(expiry));
  return document;
}

Document Xet::plan(const Resource& file, ByteRange range, std::string_view endpoint,
                   std::string_view ticket) const {
  const std::string xorbs =
      fmt::format("{}/xorbs/{}", storage_url(file, endpoint), percent_encode(file.path(), "/"));
  const std::string name = file.url().str();
  nlohmann::json plan = {{"offset_into_first_range", 0},
                         {"terms", nlohmann::json::array()},
                         {"fetch_info", nlohmann::json::object()}};
  while (!range.empty()) {
    const ByteRange part = range.first(largest_piece);
    range.begin = part.end;
    const std::string id = Sha256::of(fmt::format("{} {} {}", name, part.begin, part.end)).hex();
    const std::uint64_t count = chunks_in(part.size());
    // A range of chunks excludes its end, and a range of bytes includes it.
    const nlohmann::json chunks = {{"start", 0}, {"end", count}};
    plan["terms"].push_back({{"hash", id}, {"unpacked_length", part.size()}, {"range", chunks}});
    plan["fetch_info"][id].push_back(
        {{"range", chunks},
         {"url",
          fmt::format("{}?offset={}&limit={}&token={}", xorbs, part.begin, part.end, ticket)},
         {"url_range", {{"start", 0}, {"end", part.size() + count * chunk_header_size - 1}}}});
  }
  return json_document(plan);
}

// A chunk's header has a version, the stored size, a compression scheme and the unpacked size.
Document Xet::piece(std::string_view bytes) const {
  Document document{200, {{"Content-Type", "application/octet-stream"}}};
  document.body.reserve(bytes.size() + chunks_in(bytes.size()) * chunk_header_size);
  for (std::size_t at = 0; at < bytes.size(); at += chunk_size) {
    const std::string_view chunk = bytes.substr(at, chunk_size);
    std::string zero_and_size(1, '\0');
    for (const unsigned shift : {0U, 8U, 16U})
      zero_and_size += static_cast<char>(chunk.size() >> shift);
    document.body.append(zero_and_size).append(zero_and_size).append(chunk);
  }
  return document;
}

}  // namespace mm::huggingface
