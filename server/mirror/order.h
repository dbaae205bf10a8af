#pragma once

#include <vector>

#include "server/mirror/target.h"
#include "server/policy/offer.h"
#include "server/policy/selection.h"
#include "server/upstream/source.h"
#include <variant>
#include "server/policy/miss_action.h"

namespace mm {

struct Order;

// What a fill is to do.
namespace goal {
struct Fetch {};
// The bytes of Order::previous are stored, so upstream need only confirm them.
struct Revalidate {
  Copy copy = Copy::local;
};
// Brings bytes back from the bucket, and stores them with the bucket's metadata.
struct Restore {
  Entry entry;
};
// Revalidates every member of a set, and then switches them together.
struct RefreshSet {
  std::vector<Order> members;
};
}  // namespace goal
using Goal = std::variant<goal::Fetch, goal::Revalidate, goal::Restore, goal::RefreshSet>;

// All that a fill needs to know. It owns its parts, since it outlives the request.
struct Order {
  std::string id;  // Equal for orders that one fill can serve.
  Url url;
  EntryKey entry;
  std::vector<Source> sources;
  std::optional<Sha256> sha256;  // The pin, or else the learned hash.
  std::optional<std::uint64_t> size;
  Learning learning = Learning::none;
  Visibility visibility = Visibility::everyone;

  std::optional<Version> previous;
  std::optional<Time> latest_date;     // See Knowledge.
  bool validates = true;               // See Rule.
  bool has_fallback = false;  // Clients can be given a stale copy, so nobody waits for retries.
  bool is_backstage = false;  // See sets::backstage.
  Goal goal;

  // Null if its goal is another.
  template <class Kind>
  [[nodiscard]] const Kind* goal_if() const {
    return std::get_if<Kind>(&goal);
  }

  [[nodiscard]] Filing filing(Description description, Sha256 hash, std::uint64_t bytes) const;
};

// `credentials` are those of `audience`, or none for everyone.
Result<Order> order_for(const Target& target, const Knowledge& known, const Secrets& secrets,
                        const std::string& audience, const Headers& credentials);
// Puts the ways of asking a parent mirror before the order's own sources.
void ask_parent_first(Order& order, const Parent& parent);
// Makes it an order for the bytes of an entry that has come from the bucket.
void restore(Order& order, const Entry& entry);

// One order that stands for those of all members of a set, whichever was asked for.
Order order_for_set(Order asked, std::vector<Order> members);

// Whether one of the order's sources gave that version, itself or through a parent.
bool is_from_sources(const Order& order, const Version& version);

// The fields that ask a source whether the previous version still stands.
Headers conditions_for(const Order& order, const Source& source);
// Whether a 304 is about that version. A redirect may lead to another file than it did then.
bool confirms(const Answer& answer, const Description& before);

// The fields of an answer that are stored with its file.
Headers kept_headers(const Url& url, const Answer& answer);
// How the file in an answer will be described to clients.
Description describe(const Order& order, const Answer& answer, const Identity& identity, Time now);
// With the source and the validators of the answer that was last taken.
Description validated_by(Description description, const Identity& identity);
std::string etag_of(const Sha256& sha256);

// Whether what a source offers could be the file that was ordered.
Result<void> check_size(const Order& order, const Identity& identity);
Result<void> check_offer(const Order& order, const Source& source, const Identity& identity);
// Whether a hash settles what the file is, so that its looks do not matter.
bool is_vouched_for(const Order& order, const Identity& identity);

Error file_changed(std::string_view source);

Assurance assurance_of(const Order& order, const Identity& identity);
// Whether an error means that the bytes so far are wrong, or cannot be kept.
bool spoils_draft(Errc code);
// Whether bytes that are given up for this reason must be taken for wrong.
bool discredits(Errc why, Assurance assurance);

// Whether upstream has turned away credentials that it accepted before.
bool withdraws_access(const Order& order, const Error& error);

}  // namespace mm
