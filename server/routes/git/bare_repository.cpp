#include "server/routes/git/bare_repository.h"

#include <fmt/format.h>
#include <cstdlib>

#include "common/disk.h"
#include "common/text.h"
#include "server/protocols/git/git.h"
#include "server/protocols/git/packets.h"

namespace mm::git {
namespace {

// Blocks.
Result<void> extract_pack(const OpenEntry& response, const fs::path& path) {
  Disk disk;
  const Result<File> file = disk.open_to_write(path);
  if (!file) return file.error();
  std::uint64_t size = 0;
  const PacketReader::Visitor append = [&](std::string_view bytes) {
    return disk.write(*file, std::exchange(size, size + bytes.size()), bytes);
  };
  PackReader reader;
  if (!response.file) return reader.add(response.body, append);
  Result<void> state;
  const auto take = [&](std::string_view block) {
    if (state) state = reader.add(block, append);
  };
  MM_TRY(response.file->for_each_block({0, response.entry.version.size}, take));
  return state;
}

}  // namespace

Task<Result<void>> BareRepository::create(std::string_view format) {
  std::vector<std::string> arguments = {"init", "--quiet", "--bare",
                                        "--template=", fmt::format("--object-format={}", format)};
  const Result<void> written = co_await write("input", "");
  if (!written) co_return written;
  const Result<std::string> made = co_await run(std::move(arguments));
  co_return made ? Result<void>() : made.error();
}

Task<Result<void>> BareRepository::set_refs(Refs refs, const std::set<std::string>& wants) {
  refs.erase("HEAD");
  for (const std::string& id : wants) refs.emplace("refs/wanted/" + id, Ref{id});
  std::string lines;
  for (const auto& [name, ref] : refs) lines += fmt::format("{} {}\n", ref.id, name);
  const Result<void> written = co_await write("input", lines);
  if (!written) co_return written;
  std::vector<std::string> arguments = {"cat-file", "--batch-check=%(objectname) %(rest)"};
  const Result<std::string> checked = co_await run(std::move(arguments));
  if (!checked) co_return checked.error();
  lines.clear();
  for (const std::string_view line : split(*checked, '\n')) {
    if (!line.ends_with(" missing")) lines.append(line) += '\n';
  }
  co_return co_await write("packed-refs", lines);
}

Task<Result<Refs>> BareRepository::lost_tags(const Refs& refs) {
  Refs tags = refs;
  std::erase_if(tags, std::not_fn(is_annotated_tag));
  std::string lines;
  for (const auto& [name, tag] : tags) lines += fmt::format("{}\n{}\n", tag.id, tag.peeled);
  const Result<void> written = co_await write("input", lines);
  if (!written) co_return written.error();
  std::vector<std::string> arguments = {"cat-file", "--batch-check=%(objectname)"};
  const Result<std::string> checked = co_await run(std::move(arguments));
  if (!checked) co_return checked.error();
  // The line of an absent object has another word after the id.
  const std::vector<std::string_view> ids = split(*checked, '\n');
  const std::set<std::string_view> present(ids.begin(), ids.end());
  std::erase_if(tags, [&](const Refs::value_type& tag) {
    return present.contains(tag.second.id) || !present.contains(tag.second.peeled);
  });
  co_return tags;
}

Task<Result<void>> BareRepository::add_pack(const OpenEntry& response) {
  const fs::path path = folder_.path() / "objects" / "pack" / fmt::format("pack-{}.pack", packs_++);
  const Result<void> extracted = co_await disk_.run(extract_pack, response, path);
  if (!extracted) co_return extracted;
  std::vector<std::string> arguments = {"index-pack", path.string()};
  const Result<std::string> indexed = co_await run(std::move(arguments));
  co_return indexed ? Result<void>() : indexed.error();
}

Task<Result<void>> BareRepository::upload_pack(std::string_view request, int version,
                                               Responder& client) {
  const Result<void> written = co_await write("input", request);
  if (!written) co_return written;
  std::vector<std::string> arguments = {"upload-pack", "--stateless-rpc", folder_.path().string()};
  Result<PipedChild> child = co_await start(std::move(arguments), version);
  if (!child) co_return child.error();

  // Git looks for every object before it begins the pack.
  std::string start;
  std::string_view piece = co_await child->read();
  while (!piece.empty() && start.find("PACK") == npos) {
    start += piece;
    piece = co_await child->read();
  }
  // In version 0, git exits with an error after the first round of a shallow fetch.
  const bool is_first_round = version == 0 && start.ends_with(flush_packet) &&
                              request.ends_with(flush_packet) && start.find("ERR ") == npos;
  const bool has_ended = piece.empty();
  if (has_ended && child->wait() != 0 && !is_first_round)
    co_return co_await disk_.run(&BareRepository::failure, *this);

  const std::string fields = fmt::format("Content-Type: {}\r\n", result_type);
  client.begin({.fields = fields});
  bool is_there = co_await client.write(start);
  while (is_there && !piece.empty()) {
    is_there = co_await client.write(piece);
    piece = co_await child->read();
  }
  if (!is_there) co_return Result<void>();
  if (!has_ended && child->wait() != 0)
    co_return co_await disk_.run(&BareRepository::failure, *this);
  co_await client.finish("");
  co_return Result<void>();
}

Task<Result<PipedChild>> BareRepository::start(std::vector<std::string> arguments, int version) {
  Spawn git{
      .words = {"git"}, .input = folder_.path() / "input", .errors = folder_.path() / "errors"};
  // The last four keep git's memory from growing with a pack.
  for (const char* setting :
       {"uploadpack.allowFilter=true", "uploadpack.allowAnySHA1InWant=true", "pack.window=0",
        "core.bigFileThreshold=8m", "core.packedGitLimit=64m", "core.packedGitWindowSize=16m"})
    git.words.insert(git.words.end(), {"-c", setting});
  std::ranges::move(arguments, std::back_inserter(git.words));
  const char* const path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe)
  git.environment = {fmt::format("PATH={}", path != nullptr ? path : ""),
                     "GIT_DIR=" + folder_.path().string(), "GIT_CONFIG_NOSYSTEM=1",
                     fmt::format("GIT_PROTOCOL=version={}", version)};
  const Executor executor = co_await this_executor();
  Result<PipedChild> child = PipedChild::start(executor, std::move(git));
  if (child || child.error().code != Errc::not_found) co_return child;
  co_return Error{Errc::internal, "this fetch needs git where the mirror runs, and there is none",
                  "install git, or give the repository a pass rule"};
}

Task<Result<std::string>> BareRepository::run(std::vector<std::string> arguments) {
  Result<PipedChild> child = co_await start(std::move(arguments));
  if (!child) co_return child.error();
  std::string output;
  for (bool has_more = true; has_more;) {
    const std::string_view piece = co_await child->read();
    output += piece;
    has_more = !piece.empty();
  }
  if (child->wait() == 0) co_return output;
  co_return co_await disk_.run(&BareRepository::failure, *this);
}

Task<Result<void>> BareRepository::write(std::string_view name, std::string_view text) const {
  const auto replace = [&]() -> Result<void> {
    Disk disk;
    MM_TRY(disk.remove(folder_.path() / name));
    const Result<File> file = disk.open_to_write(folder_.path() / name);
    return file ? disk.write(*file, 0, text) : file.error();
  };
  co_return co_await disk_.run(std::ref(replace));
}

Error BareRepository::failure() const {
  const Result<std::string> errors = read_text(folder_.path() / "errors");
  const std::string said = errors ? printable(trim(errors->substr(0, 300))) : "";
  return {Errc::not_found, "git cannot answer this from the stored packs: " + said,
          "record the job again, with this fetch in it"};
}

}  // namespace mm::git
