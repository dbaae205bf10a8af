#include "server/upstream/git.h"

#include <fmt/format.h>

#include "common/text.h"
#include "common/version.h"
#include "server/protocols/git/packets.h"

namespace mm {
namespace {

constexpr std::size_t max_answer_size = 64 * mib;
constexpr int max_git_redirects = 5;

using git::packet;

// The packets up to the first that is cut off or malformed. Separators are left out.
std::vector<std::string> packets_in(std::string_view body) {
  std::vector<std::string> lines;
  std::ignore = git::PacketReader().add(body, [&](std::string_view data) {
    if (!data.empty()) lines.emplace_back(trim(data));
    return Result<void>();
  });
  return lines;
}

// In either version of the protocol.
std::vector<GitRef> refs_in(std::string_view body) {
  std::vector<GitRef> refs;
  for (const std::string_view line : packets_in(body)) {
    const std::vector<std::string_view> words = split(cut(line, '\0').first, ' ');
    if (words.size() < 2 || !is_commit(words[0])) continue;
    const auto [label, peeled] = cut(words.back(), ':');
    const std::string commit(label == "peeled" && is_commit(peeled) ? peeled : words[0]);
    if (!refs.empty() && words[1] == refs.back().name + "^{}") refs.back().commit = commit;
    if (!words[1].ends_with("^{}")) refs.push_back({std::string(words[1]), commit});
  }
  return refs;
}

// Reads only the part of the response before the packfile.
Task<Result<std::string>> read_answer(Exchange& exchange, Duration timeout) {
  const std::string start_of_pack = packet("packfile");
  std::string body;
  while (body.size() < max_answer_size) {
    const Result<std::string_view> piece = co_await exchange.read(timeout);
    if (!piece) co_return piece.error();
    const std::size_t searched = body.size() - std::min(body.size(), start_of_pack.size());
    body += *piece;
    if (piece->empty() || body.find(start_of_pack, searched) != std::string::npos) co_return body;
  }
  co_return Error{Errc::protocol, "the repository has too many refs", "name the commit"};
}

// Sends a protocol version 2 command, or a GET if `command` is empty.
Task<Result<std::string>> ask(const UpstreamConfig& upstream_config, std::string address,
                              std::string command) {
  const Duration timeout = upstream_config.settings.stall_timeout;
  Outgoing request{.headers = {{"User-Agent", fmt::format("git/modelmirror-{}", version())}}};
  if (!command.empty()) {
    request.method = "POST";
    request.headers.add("Git-Protocol", "version=2");
    request.headers.add("Content-Type", "application/x-git-upload-pack-request");
    request.has_body = true;
    request.body_size = command.size();
  }
  const Executor executor = co_await this_executor();
  Result<Url> url = Url::parse(address);
  for (int hops = 0; url; ++hops) {
    request.url = *url;
    Exchange exchange(executor, upstream_config, request);
    if (request.has_body) {
      co_await exchange.write(command, timeout);
      co_await exchange.write("", timeout);
    }
    const Result<UpstreamHead> head = co_await exchange.head(timeout);
    if (!head) co_return head.error();
    if (head->status == 200) co_return co_await read_answer(exchange, timeout);
    if (!is_redirect(*head) || hops == max_git_redirects) co_return failure_of({*url, *head});
    url = request.url.resolve(head->headers.get("Location"));
  }
  co_return url.error();
}

}  // namespace

Task<Result<std::vector<GitRef>>> list_refs(const UpstreamConfig& upstream_config,
                                            const std::string& repository,
                                            const std::vector<std::string>& prefixes) {
  std::string command = packet("command=ls-refs") + "0001" + packet("peel");
  for (const std::string& prefix : prefixes) command += packet("ref-prefix " + prefix);
  Result<std::string> body =
      co_await ask(upstream_config, repository + "/git-upload-pack", command + "0000");
  if (!body || refs_in(*body).empty()) {
    // Version 0 lists every ref, those of pull requests too.
    body = co_await ask(upstream_config, repository + "/info/refs?service=git-upload-pack", "");
  }
  if (!body) co_return body.error();
  co_return refs_in(*body);
}

// A shallow fetch names the commits at which it stops, so no pack has to be read.
Task<Result<std::vector<std::string>>> ancestors_at(const UpstreamConfig& upstream_config,
                                                    const std::string& repository,
                                                    const std::string& commit,
                                                    std::uint64_t steps) {
  const std::string command = packet("command=fetch") + "0001" + packet("want " + commit) +
                              packet(fmt::format("deepen {}", steps + 1)) + packet("done");
  const std::string address = repository + "/git-upload-pack";
  // The filter spares the server packing files, but not every server takes it.
  Result<std::string> body =
      co_await ask(upstream_config, address, command + packet("filter tree:0") + "0000");
  if (!body || body->find("shallow-info") == std::string::npos) {
    body = co_await ask(upstream_config, address, command + "0000");
  }
  if (!body) co_return body.error();
  std::vector<std::string> commits;
  for (const std::string_view line : packets_in(*body)) {
    const auto [word, id] = cut(line, ' ');
    if (word == "shallow" && is_commit(id)) commits.emplace_back(id);
  }
  co_return commits;
}

}  // namespace mm
