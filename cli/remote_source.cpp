#include "cli/remote_source.h"

#include <algorithm>
#include <deque>

#include "common/event_loop.h"
#include "common/units.h"
#include "server/upstream/source.h"

namespace mm::cli {
namespace {

constexpr std::uint64_t max_fetched_whole = 16 * mib;
constexpr std::uint64_t block_size = 256 * kib;
constexpr std::size_t blocks_kept = 4;
// A request takes about as long as this many bytes do.
constexpr std::uint64_t bytes_per_request = 2 * mib;

struct Piece {
  std::string bytes;
  std::uint64_t file_size = 0;
  std::string version;
};

// Nothing unless the answer is just that range.
Task<std::optional<Piece>> fetch_range(const DownloadRoute& route, ByteRange range) {
  Fetch fetch(route.upstream_config);
  const Source source{route.address};
  const Headers fields{{"Range", range_field(range)}};
  const Result<UpstreamResponse> answer = co_await fetch.open(source, Method::get, fields);
  if (!answer || answer->head.status != 206) co_return std::nullopt;
  const Headers& headers = answer->head.headers;
  const std::optional<ContentRange> given = ContentRange::parse(headers.get("Content-Range"));
  if (!given || given->range != range) co_return std::nullopt;
  Piece piece{"", given->file_size,
              std::string(headers.get(headers.has("ETag") ? "ETag" : "Last-Modified"))};
  while (piece.bytes.size() < range.size()) {
    const Result<std::string_view> more = co_await fetch.read();
    if (!more || more->empty()) co_return std::nullopt;
    piece.bytes += *more;
  }
  co_return piece;
}

class RemoteSource : public formats::ByteSource {
 public:
  RemoteSource(DownloadRoute route, Piece probe, FetchWhole fetch_whole)
      : route_(std::move(route)), probe_(std::move(probe)), fetch_whole_(std::move(fetch_whole)) {}

  std::uint64_t size() const override { return probe_.file_size; }

  Result<void> read(std::uint64_t offset, std::span<char> into) const override {
    while (!into.empty() && !whole_) {
      const std::uint64_t start = offset - offset % block_size;
      const auto block = std::ranges::find(blocks_, start, &Block::start);
      if (block == blocks_.end()) {
        MM_TRY(load(start));
        continue;
      }
      const std::size_t copied = block->bytes.copy(into.data(), into.size(), offset - start);
      offset += copied;
      into = into.subspan(copied);
    }
    return into.empty() ? Result<void>() : whole_->read(offset, into);
  }

 private:
  struct Block {
    std::uint64_t start;
    std::string bytes;
  };

  Result<void> load(std::uint64_t start) const {
    std::optional<Piece> piece;
    if (++requests_ <= size() / bytes_per_request) {
      piece = run_here(fetch_range(route_, ByteRange{start, size()}.first(block_size)));
    }
    if (!piece) return switch_to_whole();
    if (piece->file_size != size() || piece->version != probe_.version) return changed();
    if (blocks_.size() == blocks_kept) blocks_.pop_front();
    blocks_.push_back({start, std::move(piece->bytes)});
    return {};
  }

  Result<void> switch_to_whole() const {
    const Result<formats::SharedSource> whole = fetch_whole_();
    if (!whole) return whole.error();
    if ((*whole)->size() != size()) return changed();
    whole_ = *whole;
    return {};
  }

  [[nodiscard]] Error changed() const {
    return {Errc::broken_off, route_.name + " changed while it was read", "try again"};
  }

  DownloadRoute route_;
  Piece probe_;
  FetchWhole fetch_whole_;
  mutable std::deque<Block> blocks_;
  mutable std::uint64_t requests_ = 0;
  mutable formats::SharedSource whole_;
};

}  // namespace

Result<formats::SharedSource> remote_source(DownloadRoute route, const FetchWhole& fetch_whole) {
  // On any failure, the whole-file download will retry or report the error.
  std::optional<Piece> probe = run_here(fetch_range(route, {0, 1}));
  if (!probe || probe->file_size <= max_fetched_whole) return fetch_whole();
  return std::make_shared<RemoteSource>(std::move(route), std::move(*probe), fetch_whole);
}

}  // namespace mm::cli
