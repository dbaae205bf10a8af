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

// How much of a file a client is waiting for, in rising order.
enum class Demand : std::uint8_t { cancelled, none, head, body };

// All that a fill needs to know. It owns its data, since the fill outlives the request.
struct FillSpec {
  std::string id;  // Equal for specs that one fill can serve.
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
  bool has_fallback = false;   // Clients can be given a stale copy, so nobody waits for retries.
  bool is_staged = false;      // See sets::staged.
  bool heeds_refusal = false;  // See Target.
  Goal goal;
  // Until a client wants the body, the fill declines a file that is larger than `unwanted_limit`.
  Demand demand = Demand::body;
  std::uint64_t unwanted_limit = 0;
  std::shared_ptr<const SourceResponse> earlier;  // See Fetch::prefer().

  // Null if the goal is not a `Kind`.
  template <class Kind>
  [[nodiscard]] const Kind* goal_if() const {
    return std::get_if<Kind>(&goal);
  }

  [[nodiscard]] NewVersion new_version(ResponseMeta description, Sha256 hash,
                                       std::uint64_t bytes) const;
};

// `credentials` belong to `auth_scope`. Both are empty for a public fetch.
Result<FillSpec> spec_for(const Target& target, const KeyRecord& known, const Secrets& secrets,
                          const std::string& auth_scope, const Headers& credentials);
// Has the sources asked as the client of `request` asked.
void ask_as_client(FillSpec& spec, const Headers& request);

// Puts the parent mirror's URLs for the file before the spec's own sources.
void ask_parent_first(FillSpec& spec, const Parent& parent);
// The refusal that no other source may get round, if `error` is one. A parent's deny rules and bans
// hold here too, unless they name a URL that our own sources replace.
std::optional<Error> denial_in(const FillSpec& spec, const Source& source, const Error& error);
// Changes the spec to restore the bytes of `entry`, whose metadata came from the bucket.
void restore(FillSpec& spec, const Entry& entry);

// One spec that refreshes all members of a set. Its id is the same whichever member was requested.
FillSpec spec_for_set(FillSpec asked, std::vector<FillSpec> members);

// Whether `version` came from one of the spec's sources, directly or through a parent.
bool is_from_sources(const FillSpec& spec, const Version& version);

// The conditional request fields that ask a source whether the previous version is still current.
Headers conditions_for(const FillSpec& spec, const Source& source);
// Whether a 304 is about the version `before`. A redirect may now lead to a different file.
bool confirms(const UpstreamResponse& answer, const ResponseMeta& before);

// The fields of upstream's response that are stored with the file.
Headers kept_headers(const Url& url, const UpstreamResponse& answer);
// The metadata that clients get with the file in upstream's response.
ResponseMeta describe(const FillSpec& spec, const UpstreamResponse& answer,
                      const Validators& validators, Time now);
// `description`, with the source and validators of the last accepted response.
ResponseMeta validated_by(ResponseMeta description, const Validators& validators);
std::string etag_of(const Sha256& sha256);

// Both fail if the validators show that the source's file is not the one that the spec asks for.
Result<void> check_size(const FillSpec& spec, const Validators& validators);
Result<void> check_source(const FillSpec& spec, const Source& source, const Validators& validators);
// Whether a hash identifies the file, so that content sniffing is not needed.
bool is_settled_by_hash(const FillSpec& spec, const Validators& validators);

Error file_changed(std::string_view source);

HashTrust hash_trust_of(const FillSpec& spec, const Validators& validators);
// Whether an error means that the bytes so far are wrong, or cannot be kept.
bool invalidates_body(Errc code);
// Whether bytes that are discarded for this reason must be treated as wrong.
bool marks_bytes_bad(Errc why, HashTrust hash_trust);

// Whether the stored copy may no longer be served: upstream has refused credentials that it
// accepted before, or the URL now leads to something that is banned.
bool withdraws_access(const FillSpec& spec, const Error& error);

}  // namespace mm
