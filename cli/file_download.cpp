#include "cli/file_download.h"

#include "cli/part_file.h"
#include "cli/progress.h"
#include "common/text.h"
#include "server/mirror/fill/checkpoint.h"
#include "server/mirror/fill/format_check.h"
#include "server/mirror/fill/verified_stream.h"

namespace mm::cli {
namespace {

constexpr int max_fruitless_tries = 3;
constexpr Duration longest_pause = 60s;

FillSpec spec_of(const Download& download, const DownloadRoute& route) {
  const Result<Url> url = Url::parse(download.what);
  return {.url = url ? *url : route.address,
          .sources = {{.url = route.address, .name = route.name}},
          .sha256 = download.sha256};
}

class FileDownload final : public VerifiedStream::Sink {
 public:
  FileDownload(const Download& download, const DownloadRoute& route, PartFile& part)
      : download_(download),
        route_(route),
        part_(part),
        spec_(spec_of(download, route)),
        progress_(download.file.filename().string()) {}

  Task<Result<Downloaded>> run() {
    Result<void> done = look_at_present_file();
    if (done && !result_.was_complete) done = co_await download();
    if (done) done = result_.was_complete ? keep_present_file() : publish();
    if (!done) co_return done.error();
    co_return result_;
  }

  Result<bool> begin(const UpstreamResponse& /*answer*/, const Validators& validators) override {
    result_.was_complete = present_ && validators.announced_sha256() == present_->sha256;
    if (result_.was_complete) return false;
    // The label tells a later run which version the bytes belong to.
    const bool can_resume = can_join(validators, false);
    MM_TRY(part_.restart(can_resume ? label_prefix() + Checkpoint{.validators = validators}.str()
                                    : ""));
    return true;
  }

  Task<Result<bool>> write(std::uint64_t /*offset*/, std::string_view bytes) override {
    const Result<void> written = part_.append(bytes);
    if (!written) co_return written.error();
    result_.received += bytes.size();
    progress_.update(part_.size(), stream_->validators().size);
    co_return true;
  }

 private:
  struct Present {
    Sha256 sha256;
    std::uint64_t size = 0;
  };

  [[nodiscard]] std::string label_prefix() const { return Sha256::of(download_.what).hex() + " "; }

  [[nodiscard]] bool may_be_transient(const Error& error) const {
    // A mirror has done its own retrying by the time that it answers.
    if (error.upstream_status != 0 && route_.is_mirror) return error.upstream_status == 503;
    return error.code == Errc::broken_off || error.code == Errc::timeout ||
           error.code == Errc::unreachable || error.code == Errc::upstream_failed ||
           error.code == Errc::rate_limited;
  }

  // Only a hash can tell whether an existing file is the right file, or a prefix of it.
  Result<void> look_at_present_file() {
    const Result<File> file = File::open(download_.file);
    if (!file) return {};
    const Result<FileStatus> status = file->status();
    const Result<Sha256> sha256 = status ? hash_of(*file) : status.error();
    if (!sha256) return sha256.error();
    present_ = {*sha256, status->size};
    result_.was_complete = download_.sha256 == *sha256;
    if (result_.was_complete || !download_.sha256 || part_.size() != 0) return {};

    Result<void> copied = part_.restart("");
    MM_TRY(file->for_each_block({0, status->size}, [&](std::string_view block) {
      if (copied) copied = part_.append(block);
    }));
    return copied;
  }

  // Resumes from the part file if its bytes can be shown to belong to this download.
  Result<void> start_stream() {
    stream_.emplace(
        spec_, route_.upstream_config, *this,
        route_.is_mirror ? VerifiedStream::Checks::hashes : VerifiedStream::Checks::all);
    const std::string label = part_.label();
    const std::optional<Checkpoint> left = label.starts_with(label_prefix())
                                               ? Checkpoint::parse(cut(label, ' ').second)
                                               : std::nullopt;
    if (part_.size() == 0 || (!left && !download_.sha256)) return {};
    return stream_->resume_from(part_.file(), part_.size(), left.value_or(Checkpoint()).validators);
  }

  Task<Result<void>> download() {
    Result<void> started = start_stream();
    std::uint64_t furthest = part_.size();
    bool has_started_afresh = false;
    for (int fruitless = 0; started;) {
      const Result<bool> tried = co_await stream_->run(spec_.sources.front());
      if (tried) co_return *tried ? conclude() : Result<void>();
      const Error& error = tried.error();

      if (error.code == Errc::wrong_bytes || error.code == Errc::wrong_content) {
        // The fault may lie with the bytes that were there before.
        const bool deserves_fresh_start =
            stream_->is_joined() && !std::exchange(has_started_afresh, true);
        started = part_.restart("");
        if (started) started = deserves_fresh_start ? start_stream() : refusal(error);
        furthest = 0;
        continue;
      }
      fruitless = stream_->received() > furthest ? 0 : fruitless + 1;
      furthest = std::max(furthest, stream_->received());
      if (!may_be_transient(error) || fruitless == max_fruitless_tries) co_return error;
      const std::optional<Duration> asked = retry_after(error, wall_time());
      co_await sleep_until(now() + std::min(asked.value_or(fruitless * 500ms), longest_pause));
    }
    co_return started;
  }

  // A fill's remedy refers to the map, which `get` does not use.
  [[nodiscard]] Error refusal(Error error) const {
    if (error.code != Errc::wrong_bytes) return error;
    error.remedy = download_.sha256 ? "check the URL and the hash"
                                    : "try again, or give the hash that you trust with --sha256";
    return error;
  }

  // The stream has seen only the two ends of a large file.
  Result<void> conclude() {
    result_.sha256 = stream_->sha256();
    result_.size = part_.size();
    result_.was_complete = present_ && present_->sha256 == result_.sha256;
    if (route_.is_mirror || !is_format_checked(spec_, stream_->validators())) return {};
    const Result<formats::SharedSource> file = formats::source_of(part_.file(), part_.size());
    if (!file) return file.error();
    const Result<void> sound = check_format(spec_, **file, route_.name);
    if (sound) return {};
    MM_TRY(part_.restart(""));
    return refusal(sound.error());
  }

  Result<void> keep_present_file() {
    result_.sha256 = present_->sha256;
    result_.size = present_->size;
    MM_TRY(part_.restart(""));
    return download_.check ? download_.check(download_.file) : Result<void>();
  }

  Result<void> publish() {
    Result<void> checked = download_.check ? download_.check(part_.file().path()) : Result<void>();
    if (checked) return part_.publish();
    MM_TRY(part_.restart(""));
    return checked;
  }

  const Download& download_;
  const DownloadRoute& route_;
  PartFile& part_;
  const FillSpec spec_;
  Progress progress_;
  std::optional<VerifiedStream> stream_;
  std::optional<Present> present_;
  Downloaded result_;
};

}  // namespace

Task<Result<Downloaded>> download_file(const Download& download, const DownloadRoute& route) {
  Result<PartFile> part = PartFile::open(download.file);
  if (!part) co_return part.error();
  FileDownload file_download(download, route, *part);
  co_return co_await file_download.run();
}

}  // namespace mm::cli
