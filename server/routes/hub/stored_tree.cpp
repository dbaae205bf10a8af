#include "server/routes/hub/stored_tree.h"

#include <fmt/format.h>

#include <memory>
#include <optional>
#include <string>

#include <algorithm>
#include "common/encoding.h"
#include "common/text.h"
#include "common/workers.h"
#include "server/http/messages.h"
#include "server/routes/address.h"
#include "server/routes/hub/document.h"
#include "server/routes/hub/listing.h"
#include "server/routes/hub/revisions.h"

namespace mm::hub {
namespace {

constexpr std::size_t max_call_size = 1 * mib;

// A tree that is known already is still asked for as this client, who may have no right to it.
Task<std::shared_ptr<const Tree>> stored_tree(const Services& services, const Request& request,
                                              const HubPath& revision) {
  const std::string name = revision.tree().url().str();
  std::shared_ptr<const Tree> known = services.revisions.tree_at(name);
  const BodyFilter unless_known = [&](std::string_view /*digest*/) { return known == nullptr; };
  const auto tree = std::make_shared<Tree>();
  std::optional<HubPath> page = revision.tree();
  for (int count = 0; page && count < max_pages; ++count) {
    const Url url = page->url();
    Target target = target_of(url, Routing(), services.secrets);
    target.has_sources = false;
    const Result<Document> document =
        co_await read_document(services, request, target, unless_known);
    if (!document) break;
    if (known) co_return known;
    const Result<void> added = co_await services.disk.run(&Tree::add_page, *tree, document->body);
    if (!added) break;
    const std::optional<std::string> query = next_page(document->fields);
    if (!query) {
      services.revisions.note_tree(name, tree);
      co_return tree;
    }
    const Result<Url> next = url.resolve(*query);
    page = next ? HubPath::of(*next) : std::nullopt;
  }
  co_return nullptr;
}

Error no_such_entry(const HubPath& path, std::string_view entry) {
  return {.code = Errc::upstream_refused,
          .cause = fmt::format("the listing of {} has no {}", path.name(), printable(entry)),
          .remedy = "check the URL",
          .upstream_status = 404,
          .headers = {{"X-Error-Code", "EntryNotFound"}, {"X-Repo-Commit", path.revision}}};
}

// Whether the stored entries have all that these parameters ask for.
bool asks_for_plain_entries(std::string_view query) {
  return std::ranges::all_of(split(query, '&'), [](std::string_view parameter) {
    return iequals(parameter, "expand=false") || parameter.starts_with("recursive=") ||
           parameter.starts_with("paths=");
  });
}

// The JSON to send, or nothing if only the Hub can tell.
Result<std::optional<std::string>> reply_from(const Tree& tree, const HubPath& path,
                                              std::string_view form) {
  const auto [escaped, query] = cut(path.rest, '?');
  const std::string entry = percent_decode(trim(escaped, "/"));
  std::optional<std::string> reply;
  if (path.operation == "resolve") {
    if (!tree.has(entry)) return no_such_entry(path, entry);
  } else if (path.operation == "tree") {
    reply = tree.listing(entry, query_value(query, "recursive") == "true");
    if (!reply) return no_such_entry(path, entry);
    if (!asks_for_plain_entries(query)) reply.reset();
  } else if (asks_for_plain_entries(form)) {
    reply = tree.entries_of(query_values(form, "paths"));
  }
  return reply;
}

}  // namespace

Task<Result<bool>> answer_from_tree(const Services& services, Visit& visit, const HubPath& path) {
  const bool is_call = path.operation == "paths-info";
  if (!is_call && path.operation != "resolve" && path.operation != "tree") co_return false;
  const std::shared_ptr<const Tree> tree = co_await stored_tree(services, visit.request, path);
  if (!tree) co_return false;
  Result<std::string> form = std::string();
  if (is_call) form = co_await read_whole_body(visit.request, visit.client, max_call_size);
  if (!form) co_return form.error();
  Result<std::optional<std::string>> reply =
      co_await services.disk.run(reply_from, *tree, path, *form);
  if (!reply) co_return reply.error();
  std::optional<std::string>& json = *reply;
  if (!json) co_return false;

  Response response = response_of("application/json; charset=utf-8", std::move(*json));
  response.headers.add("X-Repo-Commit", path.revision);
  response.headers.add("Cache-Status", "modelmirror; hit");
  // The listing may be a private repository's.
  response.headers.add("Cache-Control", "private");
  visit.outcome = Outcome::hit;
  co_await send(visit.client, response);
  co_return true;
}

}  // namespace mm::hub
