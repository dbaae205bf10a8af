#include "server/mirror/serve/delivery_log.h"

#include <fstream>
#include <nlohmann/json.hpp>

#include <fcntl.h>
#include "common/units.h"

namespace mm {
namespace {

constexpr std::uint64_t longest_log = 8 * mib;

using Fields = nlohmann::json;

Fields fields_for(const std::vector<ByteRange>& ranges) {
  Fields pairs = Fields::array();
  for (const ByteRange range : ranges) pairs.push_back({range.begin, range.end});
  return pairs;
}

Fields fields_for(const std::optional<std::uint64_t>& number) {
  return number ? Fields(*number) : Fields();
}

std::vector<ByteRange> ranges_in(const Fields& pairs) {
  std::vector<ByteRange> ranges;
  for (const Fields& pair : pairs) ranges.push_back({pair.at(0), pair.at(1)});
  return ranges;
}

std::optional<std::uint64_t> number_in(const Fields& field) {
  return field.is_null() ? std::nullopt : std::optional(field.get<std::uint64_t>());
}

Delivery delivery_in(const Fields& line) {
  Delivery delivery{.content = {line.at(3), line.at(4), line.at(5), line.at(6)},
                    .start = line.at(8),
                    .under_way = ranges_in(line.at(9)),
                    .whole_size = number_in(line.at(10)),
                    .refused_at = number_in(line.at(11)),
                    .time = Time(Duration(line.at(12).get<std::int64_t>())),
                    .is_superseded = line.at(14)};
  for (const ByteRange range : ranges_in(line.at(13))) delivery.earlier.add(range);
  for (const ByteRange range : ranges_in(line.at(7))) delivery.ranges.add(range);
  return delivery;
}

}  // namespace

DeliveryLog::DeliveryLog(Disk& disk, const fs::path& folder)
    : disk_(disk), path_(folder / "deliveries.log"), former_path_(folder / "deliveries.log.1") {}

void DeliveryLog::read(const std::function<void(const DeliveryKey&, Delivery)>& take) const {
  for (const fs::path& path : {former_path_, path_}) {
    std::ifstream file(path);
    for (std::string text; std::getline(file, text);) {
      if (text.empty()) continue;
      try {
        const Fields line = Fields::parse(text);
        take({line.at(0), line.at(1), line.at(2)}, delivery_in(line));
      } catch (const Fields::exception&) {
        continue;  // A crash has cut the line short.
      }
    }
  }
}

std::string DeliveryLog::line_of(const DeliveryKey& key, const Delivery& delivery) {
  const ContentId& content = delivery.content;
  const Fields line = {key.resource,
                       key.client,
                       key.fetch,
                       content.fetch,
                       content.etag,
                       content.sha256,
                       content.trusts_etag,
                       fields_for(delivery.ranges.ranges()),
                       delivery.start,
                       fields_for(delivery.under_way),
                       fields_for(delivery.whole_size),
                       fields_for(delivery.refused_at),
                       delivery.time.time_since_epoch().count(),
                       fields_for(delivery.earlier.ranges()),
                       delivery.is_superseded};
  return line.dump() + "\n";
}

bool DeliveryLog::append(std::string lines) {
  if (lines.empty()) return true;
  if (!file_) {
    Result<File> opened = disk_.open_to_write(path_);
    // Other processes write to it too. With this flag, Linux ignores a write's offset.
    if (!opened || ::fcntl(opened->fd(), F_SETFL, O_APPEND) != 0) return false;
    file_ = std::move(*opened);
  }
  // Start a new line, in case the previous append was never written whole.
  return disk_.write(*file_, 0, lines.insert(0, "\n")).has_value();
}

bool DeliveryLog::is_long() const {
  const Result<FileStatus> status = status_of(path_);
  return status && status->size >= longest_log;
}

bool DeliveryLog::rotate() {
  if (!is_long() || !disk_.rename(path_, former_path_)) return false;
  file_.reset();
  return true;
}

bool DeliveryLog::follow_rotation() {
  if (!file_) return false;
  const Result<FileStatus> open = file_->status();
  const Result<FileStatus> named = status_of(path_);
  if (open && named && open->inode == named->inode) return false;
  file_.reset();
  return true;
}

void DeliveryLog::remove_former() { std::ignore = disk_.remove(former_path_); }

}  // namespace mm
