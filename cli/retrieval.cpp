#include "cli/retrieval.h"

#include <fmt/format.h>

#include "cli/part_file.h"
#include "cli/progress.h"
#include "common/text.h"
#include "server/policy/checksum.h"
#include "server/policy/impostor.h"
#include "server/policy/offer.h"
#include "server/upstream/source.h"

namespace mm::cli {
namespace {

constexpr int max_fruitless_tries = 3;
constexpr Duration longest_pause = 60s;

// What If-Range can carry, or nothing.
std::string_view validator_in(const Headers& answer) {
  if (is_strong_etag(answer.get("ETag"))) return answer.get("ETag");
  // RFC 9110 8.8.2.2: a file may change again within the second that its date names.
  const std::optional<Time> modified = parse_http_date(answer.get("Last-Modified"));
  const bool is_settled = modified && *modified + 1s < wall_time();
  return is_settled ? answer.get("Last-Modified") : "";
}

class Retrieval {
 public:
  Retrieval(const Download& download, const Passage& passage, PartFile& part)
      : download_(download),
        passage_(passage),
        part_(part),
        progress_(download.file.filename().string()),
        expected_(download.sha256) {}

  Task<Result<Downloaded>> run() {
    const Result<void> looked = look_at_present_file();
    if (!looked) co_return looked.error();
    std::uint64_t furthest = part_.size();
    for (int fruitless = 0; !is_finished_;) {
      const Result<void> tried = co_await try_once();
      if (tried) continue;
      fruitless = part_.size() > furthest ? 0 : fruitless + 1;
      furthest = std::max(furthest, part_.size());
      if (!may_pass(tried.error()) || fruitless == max_fruitless_tries) co_return tried.error();
      const std::optional<Duration> asked = retry_after(tried.error().headers, wall_time());
      co_await sleep_until(now() + std::min(asked.value_or(fruitless * 500ms), longest_pause));
    }
    co_return result_;
  }

 private:
  struct Present {
    File file;
    FileStatus status;
    Sha256 sha256;
  };

  [[nodiscard]] bool may_pass(const Error& error) const {
    // A mirror has done its own retrying by the time that it answers.
    if (error.upstream_status != 0 && passage_.is_mirror) return error.upstream_status == 503;
    return error.code == Errc::broken_off || error.code == Errc::timeout ||
           error.code == Errc::unreachable || error.code == Errc::upstream_failed ||
           error.code == Errc::rate_limited;
  }

  Result<void> look_at_present_file() {
    Result<File> file = File::open(download_.file);
    if (!file) return {};
    const Result<FileStatus> status = file->status();
    const Result<Sha256> sha256 = status ? hash_of(*file) : status.error();
    if (!sha256) return sha256.error();
    present_.emplace(Present{std::move(*file), *status, *sha256});
    return expected_ ? use_present_file(expected_ == *sha256) : Result<void>();
  }

  // What is not the file may be its start, as other downloaders leave it. Only a hash can tell.
  Result<void> use_present_file(bool is_complete) {
    const Present present = *std::exchange(present_, std::nullopt);
    if (is_complete) {
      if (download_.check) MM_TRY(download_.check(download_.file));
      result_ = {.sha256 = present.sha256, .size = present.status.size, .was_complete = true};
      is_finished_ = true;
      return part_.restart("");
    }
    if (!expected_ || part_.size() != 0) return {};
    Result<void> copied = part_.restart("");
    MM_TRY(present.file.for_each_block({0, present.status.size}, [&](std::string_view block) {
      if (copied) copied = part_.append(block);
    }));
    return copied;
  }

  // Without a hash, the file's size and age have to do.
  [[nodiscard]] bool present_file_is_complete(const Headers& answer) const {
    if (expected_) return expected_ == present_->sha256;
    const std::optional<Time> modified = parse_http_date(answer.get("Last-Modified"));
    return total_ == present_->status.size && modified <= present_->status.modified;
  }

  [[nodiscard]] std::string label_for(std::string_view validator) const {
    if (validator.empty()) return "";
    return fmt::format("{} {}", Sha256::of(download_.what).hex(), validator);
  }

  [[nodiscard]] std::string validator_of_part() const {
    const std::string label = part_.label();
    const std::string_view validator = cut(label, ' ').second;
    return label == label_for(validator) ? std::string(validator) : "";
  }

  [[nodiscard]] Headers resuming_fields() const {
    const std::string validator = validator_of_part();
    if (part_.size() == 0 || (validator.empty() && !expected_)) return {};
    Headers fields{{"Range", range_field({part_.size(), open_end})}};
    if (!validator.empty()) fields.add("If-Range", validator);
    return fields;
  }

  // Success without is_finished_ asks for another try at once.
  Task<Result<void>> try_once() {
    Fetch fetch(passage_.uplink);
    const Source source{passage_.address};
    const Headers fields = resuming_fields();
    const Result<Answer> answer = co_await fetch.open(source, Method::get, fields);
    if (!answer) co_return answer.error();
    const int status = answer->head.status;
    if (status == 416 && !fields.empty()) {
      is_joined_ = true;
      co_return expected_ ? conclude() : part_.restart("");
    }
    if (status != 200 && (status != 206 || fields.empty()))
      co_return co_await refusal(*answer, fetch);
    const Result<bool> wants_body = status == 200 ? take_whole(*answer) : take_rest(*answer);
    if (!wants_body) co_return wants_body.error();
    if (!*wants_body) co_return Result<void>();
    co_return co_await receive(fetch);
  }

  // A mirror says why in Proxy-Status, and what to do about it in the body.
  Task<Error> refusal(Answer answer, Fetch& fetch) const {
    Error error = failure_of(answer);
    if (!passage_.is_mirror) co_return error;
    error.cause = fmt::format("{}: the mirror answered {} {}", passage_.name, answer.head.status,
                              answer.head.reason);
    const Result<std::string_view> body = co_await fetch.read();
    if (answer.head.headers.has("Proxy-Status") && body && !body->empty()) {
      error.remedy = fmt::format("{}", fmt::join(split(body->substr(0, 2000), '\n'), "; "));
    }
    co_return error;
  }

  void note_head(const Answer& answer) {
    content_type_ = answer.head.headers.get("Content-Type");
    if (download_.sha256) return;
    const std::optional<Checksum> checksum = announced_checksum(answer);
    expected_ = checksum ? checksum->sha256() : std::nullopt;
  }

  // These two say whether the body is wanted.
  Result<bool> take_whole(const Answer& answer) {
    const Result<std::optional<std::uint64_t>> length = body_length(answer.head.headers);
    if (!length) return length.error();
    total_ = *length;
    note_head(answer);
    if (present_) {
      MM_TRY(use_present_file(present_file_is_complete(answer.head.headers)));
      if (is_finished_ || (expected_ && part_.size() != 0 && part_.size() < total_)) return false;
    }
    is_joined_ = false;
    MM_TRY(part_.restart(label_for(validator_in(answer.head.headers))));
    return true;
  }

  Result<bool> take_rest(const Answer& answer) {
    const Headers& headers = answer.head.headers;
    const std::optional<ContentRange> range = ContentRange::parse(headers.get("Content-Range"));
    // Some hosts ignore If-Range.
    const std::string validator = validator_of_part();
    const bool is_same_version = validator.empty() || validator == headers.get("ETag") ||
                                 validator == headers.get("Last-Modified");
    if (!range || range->range.begin != part_.size() || !is_same_version) {
      MM_TRY(part_.restart(""));
      return Error{Errc::broken_off, passage_.name + " sent another range than was asked for",
                   "try again"};
    }
    total_ = range->file_size;
    if (!expected_) note_head(answer);
    is_joined_ = true;
    return true;
  }

  Task<Result<void>> receive(Fetch& fetch) {
    for (bool has_more = true; has_more;) {
      progress_.update(part_.size(), total_);
      const Result<std::string_view> piece = co_await fetch.read();
      const Result<void> written = piece ? part_.append(*piece) : piece.error();
      if (!written) co_return written;
      result_.received += piece->size();
      has_more = !piece->empty();
    }
    if (part_.size() >= total_.value_or(0)) co_return conclude();
    co_return Error{Errc::broken_off, passage_.name + " ended early", "try again"};
  }

  [[nodiscard]] Result<void> check_content(const Sha256& found) const {
    if (expected_ && expected_ != found) {
      return Error{Errc::wrong_bytes,
                   fmt::format("{} has the SHA-256 {}, not {}", passage_.name, found.hex(),
                               expected_->hex()),
                   "check the URL and the hash"};
    }
    if (!download_.sha256 && !passage_.is_mirror) {
      std::string start(std::min<std::uint64_t>(part_.size(), sniff_size), '\0');
      MM_TRY(part_.file().read(0, start));
      const Content content = sniff(start, start.size() == part_.size(), content_type_);
      if (content == Content::lfs_pointer || (content == Content::page && !passage_.may_be_page)) {
        return impostor_error(content, passage_.name);
      }
    }
    return download_.check ? download_.check(part_.file().path()) : Result<void>();
  }

  Result<void> conclude() {
    const Result<Sha256> found = hash_of(part_.file());
    if (!found) return found.error();
    if (const Result<void> checked = check_content(*found); !checked) {
      MM_TRY(part_.restart(""));
      // The fault may lie with the bytes that were there before.
      const bool deserves_fresh_start = is_joined_ && checked.error().code == Errc::wrong_bytes &&
                                        !std::exchange(has_started_afresh_, true);
      return deserves_fresh_start ? Result<void>() : checked;
    }
    result_.sha256 = *found;
    result_.size = part_.size();
    is_finished_ = true;
    return part_.publish();
  }

  const Download& download_;
  const Passage& passage_;
  PartFile& part_;
  Progress progress_;
  std::optional<Sha256> expected_;  // The user's, or else the one that was announced.
  std::optional<Present> present_;  // Until it is known what it is worth.
  std::optional<std::uint64_t> total_;
  std::string content_type_;
  Downloaded result_;
  bool is_joined_ = false;
  bool has_started_afresh_ = false;
  bool is_finished_ = false;
};

}  // namespace

Task<Result<Downloaded>> retrieve(const Download& download, const Passage& passage) {
  Result<PartFile> part = PartFile::open(download.file);
  if (!part) co_return part.error();
  Retrieval retrieval(download, passage, *part);
  co_return co_await retrieval.run();
}

}  // namespace mm::cli
