#include "server/mirror/fill/range_fetch.h"

namespace mm {
namespace {

class Comparison final : public VerifiedStream::Sink {
 public:
  explicit Comparison(std::string_view start) : start_(start) {}

  Result<bool> begin(const UpstreamResponse& /*answer*/,
                     const Validators& /*validators*/) override {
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

Task<Result<void>> read_range(const UpstreamConfig& upstream_config, const Source& source,
                              const Validators& validators, ByteRange range,
                              VerifiedStream::Sink& sink) {
  const Headers fields = range_fields(validators, false, source.name, range);
  Fetch fetch(upstream_config);
  const Result<UpstreamResponse> answer = co_await fetch.open(source, Method::get, fields);
  const Result<BodyInfo> body_info = answer ? body_info_of(*answer, source.name) : answer.error();
  if (!body_info) co_return body_info.error();
  if (body_info->range != range || join(validators, false, range, *body_info) != ResumeAction::add)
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

Task<Result<void>> fetch_range(const UpstreamConfig& upstream_config, const Source& source,
                               const Validators& validators, std::string_view start,
                               ByteRange range, VerifiedStream::Sink& sink) {
  Comparison comparison(start);
  const ByteRange known{start.size() / 2, start.size()};
  Result<void> tried = co_await read_range(upstream_config, source, validators, known, comparison);
  if (!tried) co_return tried;
  if (!comparison.agrees()) co_return file_changed(source.name);
  co_return co_await read_range(upstream_config, source, validators, range, sink);
}

}  // namespace mm
