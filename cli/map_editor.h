#pragma once

#include "cli/admin_client.h"
#include "config/url_map.h"
#include "server/policy/map_review.h"

namespace mm::cli {

constexpr Parameter map_parameter{"--map", "FILE",
                                  "Use this map file, and not the mirror's own mappings"};

// A mapping that a command works on.
struct Item {
  Mapping mapping;  // If it comes from the mirror, its secrets are redacted.
  std::string id;   // Empty unless it comes from the mirror.

  [[nodiscard]] std::string name() const;
  // The body that names it to the admin API.
  [[nodiscard]] Json subject() const;
};

// A file that the mirror has.
struct Stored {
  Sha256 sha256;
  std::uint64_t size = 0;
  bool was_fetched = false;
  std::string commit;         // In place of a hash, for a snapshot.
  std::string redirected_to;  // See redirect_to_pin().
};

// A mirror, and the map that a command works on: the file of --map, or else the mirror's own.
class MapEditor {
 public:
  static Result<MapEditor> open(const Arguments& arguments);
  static Result<MapEditor> open(const Arguments& arguments, const fs::path& map_file);

  [[nodiscard]] const AdminClient& admin() const { return admin_; }
  [[nodiscard]] bool has_file() const { return !file_.empty(); }
  [[nodiscard]] const fs::path& file() const { return file_; }
  // Empty without a file.
  [[nodiscard]] const UrlMap& map() const { return map_; }

  // For asking upstream about the file's replies, which only this process has.
  [[nodiscard]] const UpstreamConfig& upstream() const { return upstream_; }
  // A new signed link for a stable link in one of those replies.
  [[nodiscard]] Result<Url> renew(const Url& link) const;

  // For a URL, a revision's name, or the name that `ls` shows for a mapped image or object.
  [[nodiscard]] Result<Url> url_of(const std::string& name) const;
  // All of them, or those of these URLs, which must be mapped.
  [[nodiscard]] Result<std::vector<Item>> items(const std::vector<std::string>& urls = {}) const;
  [[nodiscard]] Result<std::optional<Item>> find(const Url& url) const;
  // Adds them, or replaces those of the same URLs. Their files must be stored, and the caller
  // must have checked their sources.
  [[nodiscard]] Result<void> record(const std::vector<Mapping>& mappings) const;

  // Has the mirror fetch a mapping's file, unless it is stored.
  [[nodiscard]] Result<Stored> fetch(const Item& item) const;
  // Like fetch(), but never downloads.
  [[nodiscard]] Result<Stored> look_up(const Item& item) const;
  // Like look_up(), but only for bytes that the mapping's URL has now or has had before.
  [[nodiscard]] Result<Stored> look_up_own(const Item& item) const;
  // What a URL has now, which must have the hash if one is given.
  [[nodiscard]] Result<Stored> sample(const Url& url, const std::optional<Sha256>& sha256,
                                      bool retries = true) const;

  // What has changed inside a model, between two stored versions. Null if that cannot be told.
  [[nodiscard]] Json diff(const Item& item, const std::string& before,
                          const std::string& after) const;

 private:
  [[nodiscard]] Result<std::vector<Item>> all_items() const;

  explicit MapEditor(AdminClient admin) : admin_(std::move(admin)) {}

  AdminClient admin_;
  fs::path file_;
  UrlMap map_;
  UpstreamConfig upstream_ = direct_upstream();
};

void print_diff(const Json& diff, std::size_t indent);
// The "changed_files" of an answer about a snapshot.
void print_changed_files(const Json& answer, std::size_t indent);

using mm::shown;
// Its revision's name, or its URL without secrets.
std::string shown(const Mapping& mapping);
// Its hash or its commit, or nothing.
std::string pin_of(const Mapping& mapping);
// Sets the pin and the size, or the commit.
Mapping pinned_to(Mapping mapping, const Stored& stored);
// A field of an answer, for people: text as it is, and nothing for null.
std::string text_of(const Json& object, std::string_view field);

}  // namespace mm::cli
