#include "server/mirror/range_fetch.h"

namespace mm {
namespace {

class Comparison final : public VerifiedStream::Sink {
 public:
  explicit Comparison(std::string_view start) : start_(start) {}

  Result<bool> begin(const Answer& /*answer*/, const Identity& /*identity*/) override {
    return true;
  }
  Task<Result<bool>> write(std::uint64_t offset, std::string_view bytes) override {
    agrees_ = agrees_ && start_.substr(offset).starts_with(bytes);
    co_return agrees_;
  }

  [[nodiscard]] bool agrees() const { return agrees_; }

 private:
  std::string_view start_;
  bool agrees_ = true;
};

Task<Result<void>> read_range(const Uplink& uplink, const Source& source, const Identity& identity,
                              ByteRange range, VerifiedStream::Sink& sink) {
  const Headers fields = range_fields(identity, false, source.name, range);
  Fetch fetch(uplink);
  const Result<Answer> answer = co_await fetch.open(source, Method::get, fields);
  const Result<Offer> offer = answer ? offer_of(*answer, source.name) : answer.error();
  if (!offer) co_return offer.error();
  if (offer->range != range || join(identity, false, range, *offer) != Join::add)
    co_return file_changed(source.name);

  while (!range.empty()) {
    const Result<std::string_view> piece = co_await fetch.read();
    if (!piece) co_return piece.error();
    if (piece->empty() || piece->size() > range.size()) co_return file_changed(source.name);
    const Result<bool> is_wanted = co_await sink.write(range.begin, *piece);
    if (!is_wanted) co_return is_wanted.error();
    range.begin = *is_wanted ? range.begin + piece->size() : range.end;
  }
  co_return Result<void>();
}

}  // namespace

Task<Result<void>> fetch_range(const Uplink& uplink, const Source& source, const Identity& identity,
                               std::string_view start, ByteRange range,
                               VerifiedStream::Sink& sink) {
  Comparison comparison(start);
  const ByteRange known{start.size() / 2, start.size()};
  Result<void> tried = co_await read_range(uplink, source, identity, known, comparison);
  if (!tried) co_return tried;
  if (!comparison.agrees()) co_return file_changed(source.name);
  co_return co_await read_range(uplink, source, identity, range, sink);
}

}  // namespace mm
