#pragma once

#include <list>

#include "server/mirror/fill/partial_writer.h"
#include "server/policy/retries.h"
#include "server/policy/segments.h"

namespace mm {

// The state that a fill carries from one SegmentedDownload to the next.
struct FillProgress {
  std::shared_ptr<Fill> fill;
  std::shared_ptr<PartialWriter> writer;
  bool is_stored = false;                         // The file turned out to be in the store already.
  bool is_declined = false;                       // Nobody wants the file enough to go on.
  std::shared_ptr<const SourceResponse> earlier;  // The last response that was accepted.
  bool distrusts_ranges = false;
  bool distrusts_conditions = false;
  bool needs_bounded_ranges = false;  // The source has refused to send the whole file at once.
  std::optional<std::uint64_t> unconfirmed_end;  // Where a body without framing last stopped.
};

// One attempt at one source, over as many connections as help. It ends when the in-flight body is
// complete or the last connection has failed.
class SegmentedDownload {
 public:
  SegmentedDownload(FillContext& fill_context, FillProgress& fill_progress, const Source& source,
                    Host& host)
      : context_(fill_context),
        progress_(fill_progress),
        spec_(fill_progress.fill->spec()),
        source_(source),
        host_(host) {}

  // Returns no failure if the in-flight body is complete, or FillProgress::is_stored is set.
  Task<std::optional<AttemptFailure>> run();

 private:
  // One connection.
  struct Segment {
    Fetch fetch;
    ByteRange wanted;
    ByteRange asked;    // `wanted`, and the overlap before it.
    ByteRange offered;  // Empty until a response is accepted.
    std::uint64_t position = 0;
    bool is_whole = false;
    bool is_dropped = false;
    bool for_reader = false;
    bool redirected = false;
    Instant awaited_at = now();  // When a reader last waited for its bytes.
    // Time and position of the last sample.
    std::optional<std::pair<Instant, std::uint64_t>> last_seen;

    // Bytes a second since the last sample. Empty until enough time has passed to measure.
    std::optional<double> take_rate(Instant time);
    [[nodiscard]] std::uint64_t front() const { return std::max(position, wanted.begin); }
    [[nodiscard]] std::uint64_t counts_from() const {
      return offered.begin == 0 ? 0 : offered.begin + overlap;
    }
  };

  // Planning the connections, in segmented_download.cpp.
  [[nodiscard]] bool is_done() const;
  [[nodiscard]] std::vector<Gap> gaps() const;
  void plan();
  void serve_readers();
  void drop_unawaited();
  void adjust_connections();
  void relieve_stragglers();
  void launch(ByteRange wanted, bool for_reader = false);
  static void drop(Segment& segment);
  void fall_back_to_whole();
  void note_failure(const Segment& segment, const Error& error);

  // Running one connection, in segmented_download_segment.cpp.
  Task<> run_segment(std::list<Segment>::iterator segment);
  Task<Result<void>> carry(Segment& segment);
  Task<Result<void>> take_not_modified(const UpstreamResponse& answer);
  Result<void> take_refusal(const Segment& segment, const Error& error);
  [[nodiscard]] Headers request_fields(const Segment& segment) const;
  Task<Result<UpstreamResponse>> ask(Segment& segment, const Headers& fields);
  Task<Result<void>> check_demand(const UpstreamResponse& answer, const Validators& validators);
  Task<> reuse_announced(const UpstreamResponse& answer, const Validators& validators);
  Task<Result<void>> store_absence(const UpstreamResponse& answer);
  Task<Result<void>> begin_body(const UpstreamResponse& answer, const BodyInfo& body_info);
  Result<void> continue_body(Segment& segment, const BodyInfo& body_info);
  Task<Result<bool>> reuse(const ResponseMeta& description, const Sha256& sha256,
                           std::uint64_t size);
  Task<Result<void>> read_body(Segment& segment, bool is_framed);
  [[nodiscard]] bool has_met_another(const Segment& segment) const;
  Task<> keep_pace(std::size_t bytes);
  Task<Result<void>> take(Segment& segment, std::string_view piece);
  Task<Result<void>> end_body(Segment& segment, bool is_framed);

  FillContext& context_;
  FillProgress& progress_;
  const FillSpec& spec_;
  const Source& source_;
  Host& host_;
  const std::string host_name_ = host_name_for(spec_, source_);
  std::optional<Executor> executor_;
  std::list<Segment> segments_;
  AsyncEvent& replan_ = *progress_.fill->replan();
  // Only the first attempt trusts the redirects that a HEAD has met.
  std::shared_ptr<const SourceResponse> shortcut_ = progress_.earlier ? nullptr : spec_.earlier;
  ConcurrencyController concurrency_{context_.upstream_config.settings.rate};
  Duration latency_{};
  bool has_share_ = false;  // This download is counted in Host::fills.
  bool source_takes_ranges_ = false;
  Instant no_new_connection_until_;  // No new connection before this.
  Instant sparing_until_;  // A reader of small ranges needs the idle connections and the bandwidth.
  Instant throttled_until_;  // While --upstream-rate is the limit, more connections gain nothing.
  std::optional<AttemptFailure> failed_attempt_;
  bool is_hopeless_ = false;
  std::optional<Instant> last_progress_;
};

}  // namespace mm
