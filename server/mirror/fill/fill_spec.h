#pragma once

#include <vector>

#include <variant>
#include "server/mirror/cache/target.h"
#include "server/policy/body_info.h"
#include "server/policy/miss_action.h"
#include "server/policy/selection.h"
#include "server/upstream/source.h"

namespace mm {

struct FillSpec;

// What a fill is to do.
namespace goal {
struct Fetch {};
// The bytes of FillSpec::previous are stored, so upstream need only confirm them.
struct Revalidate {
  Copy copy = Copy::local;
};
// Brings bytes back from the bucket, and stores them with the bucket's metadata.
struct Restore {
  Entry entry;
};
// Revalidates every member of a set, and then switches them together.
struct RefreshSet {
  std::vector<FillSpec> members;
};
}  // namespace goal
using Goal = std::variant<goal::Fetch, goal::Revalidate, goal::Restore, goal::RefreshSet>;

// All that a fill needs to know. It owns its parts, since it outlives the request.
struct FillSpec {
  std::string id;  // Equal for orders that one fill can serve.
  Url url;
  EntryKey entry;
  std::vector<Source> sources;
  std::optional<Sha256> sha256;  // The pin, or else the learned hash.
  std::optional<std::uint64_t> size;
  HashPolicy hash_policy = HashPolicy::none;
  Visibility visibility = Visibility::everyone;

  std::optional<Version> previous;
  std::optional<Time> latest_date;  // See KeyRecord.
  bool validates = true;            // See Rule.
  bool has_fallback = false;  // Clients can be given a stale copy, so nobody waits for retries.
  bool is_staged = false;     // See sets::staged.
  Goal goal;

  // Null if its goal is another.
  template <class Kind>
  [[nodiscard]] const Kind* goal_if() const {
    return std::get_if<Kind>(&goal);
  }

  [[nodiscard]] NewVersion new_version(ResponseMeta description, Sha256 hash,
                                       std::uint64_t bytes) const;
};

// `credentials` are those of `auth_scope`, or none for everyone.
Result<FillSpec> spec_for(const Target& target, const KeyRecord& known, const Secrets& secrets,
                          const std::string& auth_scope, const Headers& credentials);
// Puts the ways of asking a parent mirror before the order's own sources.
void ask_parent_first(FillSpec& spec, const Parent& parent);
// Makes it an order for the bytes of an entry that has come from the bucket.
void restore(FillSpec& spec, const Entry& entry);

// One order that stands for those of all members of a set, whichever was asked for.
FillSpec spec_for_set(FillSpec asked, std::vector<FillSpec> members);

// Whether one of the order's sources gave that version, itself or through a parent.
bool is_from_sources(const FillSpec& spec, const Version& version);

// The fields that ask a source whether the previous version still stands.
Headers conditions_for(const FillSpec& spec, const Source& source);
// Whether a 304 is about that version. A redirect may lead to another file than it did then.
bool confirms(const UpstreamResponse& answer, const ResponseMeta& before);

// The fields of an answer that are stored with its file.
Headers kept_headers(const Url& url, const UpstreamResponse& answer);
// How the file in an answer will be described to clients.
ResponseMeta describe(const FillSpec& spec, const UpstreamResponse& answer,
                      const Validators& validators, Time now);
// With the source and the validators of the answer that was last taken.
ResponseMeta validated_by(ResponseMeta description, const Validators& validators);
std::string etag_of(const Sha256& sha256);

// Whether what a source offers could be the file that was ordered.
Result<void> check_size(const FillSpec& spec, const Validators& validators);
Result<void> check_source(const FillSpec& spec, const Source& source, const Validators& validators);
// Whether a hash settles what the file is, so that its looks do not matter.
bool is_vouched_for(const FillSpec& spec, const Validators& validators);

Error file_changed(std::string_view source);

HashTrust hash_trust_of(const FillSpec& spec, const Validators& validators);
// Whether an error means that the bytes so far are wrong, or cannot be kept.
bool spoils_body(Errc code);
// Whether bytes that are given up for this reason must be taken for wrong.
bool discredits(Errc why, HashTrust hash_trust);

// Whether upstream has turned away credentials that it accepted before.
bool withdraws_access(const FillSpec& spec, const Error& error);

}  // namespace mm
