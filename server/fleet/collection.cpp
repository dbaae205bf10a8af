#include "server/fleet/collection.h"

#include <fmt/format.h>

#include <future>

#include "common/crypto.h"
#include "server/fleet/replica.h"
#include "server/fleet/url_record.h"

namespace mm {
namespace {

using layout::Json;

// Nodes ignore a notice of this age, since its writer has died.
constexpr Duration notice_lifetime = 10min;
constexpr Duration notice_interval = 30s;
constexpr std::size_t parallel_reads = 16;

// The object that tells the nodes that a collection is running.
class Notice {
 public:
  explicit Notice(Bucket& bucket) : bucket_(bucket) {}
  Notice(const Notice&) = delete;
  ~Notice() {
    if (renewed_) std::ignore = bucket_.remove(layout::collection);
  }

  // Posts the notice, or renews it when due. Fails if the notice has lapsed or is another's.
  Result<void> keep() {
    if (renewed_ && wall_time() < *renewed_ + notice_interval) return {};
    const Time began = wall_time();
    const Result<std::optional<layout::Document>> present =
        layout::read(bucket_, layout::collection);
    if (!present) return present.error();
    const std::optional<layout::Document>& notice = *present;
    const bool may_write =
        renewed_ ? notice && notice->text("id") == id_ && notice->age < notice_lifetime / 2
                 : !notice || notice->age >= notice_lifetime;
    const std::string text = layout::text_of({{"id", id_}, {"renewed_at", iso_date(began)}});
    const Result<bool> is_written =
        may_write ? bucket_.put_if(layout::collection, text, notice ? notice->etag : "") : false;
    if (!is_written) return is_written.error();
    renewed_ = *is_written ? std::optional(began) : std::nullopt;
    if (*is_written) return {};
    return Error{Errc::conflict, "another gc --bucket is running, or this one was held up too long",
                 fmt::format("try again later; one that has died counts for {}",
                             format_duration(notice_lifetime))};
  }

 private:
  Bucket& bucket_;
  const std::string id_ = random_hex(16);
  std::optional<Time> renewed_;
};

Result<std::vector<Sha256>> hashes_in_record(Bucket& bucket, const std::string& name,
                                             Duration grace) {
  const Result<std::optional<layout::Document>> document = layout::read(bucket, name);
  if (!document) return document.error();
  const Result<UrlRecord> record = *document ? UrlRecord::parse(**document) : UrlRecord();
  if (!record) return record.error();
  std::vector<Sha256> hashes;
  for (const UrlRecord::Item& item : record->items) hashes.push_back(item.entry.version.sha256);
  if (record->replaced && (*document)->age < grace) hashes.push_back(*record->replaced);
  return hashes;
}

class Collection {
 public:
  Collection(Bucket& bucket, const CollectionRules& rules)
      : bucket_(bucket), rules_(rules), notice_(bucket) {}

  Result<Json> run() {
    MM_TRY(keep_notice());
    Result<std::set<Sha256>> in_ledger = hashes_in_ledger(bucket_);
    if (!in_ledger) return in_ledger.error();
    named_ = std::move(*in_ledger);
    MM_TRY(bucket_.list(layout::records, [this](const Bucket::Page& page) { return mark(page); }));
    MM_TRY(bucket_.list(layout::blobs, [this](const Bucket::Page& page) { return sweep(page); }));
    return Json{{"dry_run", rules_.dry_run},
                {"bytes", bytes_},
                {"items", items_},
                {"kept", {{"files", 0}, {"bytes", 0}}}};
  }

 private:
  Result<void> keep_notice() { return rules_.dry_run ? Result<void>() : notice_.keep(); }

  Result<void> mark(const Bucket::Page& page) {
    for (auto item = page.begin(); item != page.end();) {
      MM_TRY(keep_notice());
      std::vector<std::future<Result<std::vector<Sha256>>>> reads;
      for (; item != page.end() && reads.size() < parallel_reads; ++item) {
        reads.push_back(std::async(std::launch::async, hashes_in_record, std::ref(bucket_),
                                   item->first, rules_.grace));
      }
      for (auto& read : reads) {
        const Result<std::vector<Sha256>> hashes = read.get();
        if (!hashes) return hashes.error();
        named_.insert(hashes->begin(), hashes->end());
      }
    }
    return {};
  }

  Result<void> sweep(const Bucket::Page& page) {
    for (const auto& [name, object] : page) {
      MM_TRY(keep_notice());
      const std::optional<Sha256> hash = layout::hash_of_blob(name);
      if (!hash || object.age < rules_.grace || named_.contains(*hash) ||
          rules_.mappings.find_by_pin(*hash) != nullptr) {
        continue;
      }
      if (!rules_.dry_run) MM_TRY(bucket_.remove(name));
      items_.push_back({{"kind", "bucket"},
                        {"name", hash->hex()},
                        {"size", object.size},
                        {"urls", Json::array()}});
      bytes_ += object.size;
    }
    return {};
  }

  Bucket& bucket_;
  const CollectionRules& rules_;
  Notice notice_;
  std::set<Sha256> named_;
  Json items_ = Json::array();
  std::uint64_t bytes_ = 0;
};

}  // namespace

Result<nlohmann::json> collect_bucket(Bucket& bucket, const CollectionRules& rules) {
  if (bucket.is_read_only() && !rules.dry_run) return read_only_error();
  const Result<std::optional<layout::Document>> manifest = layout::read(bucket, layout::manifest);
  if (!manifest) return manifest.error();
  if (!*manifest)
    return Error{Errc::not_found, bucket.name() + " has never been used by a mirror",
                 "check --bucket"};
  return Collection(bucket, rules).run();
}

Result<bool> is_being_collected(Bucket& bucket) {
  const Result<std::optional<Object>> notice = bucket.head(layout::collection);
  if (!notice) return notice.error();
  return *notice && (*notice)->age < notice_lifetime;
}

}  // namespace mm
