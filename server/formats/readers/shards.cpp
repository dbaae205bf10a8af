// Hugging Face's convention for a model in several files, with an index in JSON.

#include "server/formats/readers/shards.h"

#include <algorithm>

#include "common/text.h"
#include "server/formats/names.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/json_walk.h"

namespace mm::formats {
namespace {

using Placement = std::function<void(const std::string& tensor, const std::string& file)>;

// Gives the stated total size, if there is one.
std::optional<std::uint64_t> walk_index(Window& file, const Placement& visit) {
  std::optional<std::uint64_t> total_size;
  const auto on_member = [&](std::string_view parent, const std::string& key, Json& value) {
    if (parent.empty() && key == "metadata") total_size = number_at(value, "total_size");
    if (parent.empty()) return;
    if (!value.is_string()) give_up("its weight_map does not name a file for {}", key);
    visit(key, value.get_ref<const std::string&>());
  };
  const JsonEnd end = walk_json(file, {0, file.size()}, {{"weight_map"}, on_member});
  if (end == JsonEnd::cut_off) broken("cut off: its JSON ends early");
  if (end == JsonEnd::malformed) give_up("it is not strict JSON");
  return total_size;
}

std::optional<Report> read_shard(Reading& reading, const std::string& name) {
  const SharedSource source = reading.open(name);
  return source ? reading.read_companion(name, *source, read_any) : std::nullopt;
}

// Gives the shards whose tensors are known: PyTorch's are inside a pickle.
std::set<std::string> gather_tensors(Reading& reading) {
  std::set<std::string> listed;
  for (const Companion& companion : reading.report.companions) {
    std::optional<Report> shard = read_shard(reading, companion.name);
    if (!shard || shard->format != safetensors_format.name) continue;
    listed.insert(companion.name);
    for (; !shard->tensors.empty(); shard->tensors.pop_front()) {
      shard->tensors.front().file = companion.name;
      reading.add(std::move(shard->tensors.front()));
    }
  }
  return listed;
}

void check_placements(Reading& reading, const std::set<std::string>& listed) {
  using Place = std::pair<std::string_view, std::string_view>;
  std::map<Place, bool> is_mapped;
  reading.keep(80 * reading.report.tensors.size());
  for (const Tensor& tensor : reading.report.tensors) is_mapped[{tensor.file, tensor.name}] = false;
  std::set<std::string> reported;
  walk_index(reading.file, [&](const std::string& tensor, const std::string& given) {
    const std::string file = safe_name(given).value_or("");
    if (const auto found = is_mapped.find({file, tensor}); found != is_mapped.end()) {
      found->second = true;
    } else if (listed.contains(file) && reported.insert(file).second) {
      reading.note(Fault::wrong_companion,
                   fmt::format("{} does not belong to {}: it lacks the tensor {}", file,
                               reading.name, tensor),
                   file);
    }
  });
  for (const auto& [place, mapped] : is_mapped) {
    if (mapped || !reported.emplace(place.first).second) continue;
    reading.doubt(fmt::format("{} has a tensor {} that the index does not put there", place.first,
                              place.second));
  }
}

bool is_shard_index(std::string_view head) {
  return trim(head).starts_with('{') && head.find("\"weight_map\"") != std::string_view::npos;
}

// The index's view of the whole set, told from the side of one shard. False if it is for another.
bool check_by_index(Reading& reading, const std::string& name, const ByteSource& source) {
  const OpenCompanion open = [&](const std::string& wanted) -> Result<SharedSource> {
    if (wanted == reading.name) return SharedSource(SharedSource(), &reading.file.source());
    return reading.opener()(wanted);
  };
  Reading index(source, name, open, reading.options, reading.file.budget());
  index.run(read_shard_index);
  if (index.report.complete &&
      std::ranges::count(index.report.companions, reading.name, &Companion::name) == 0) {
    reading.note(Fault::suspect_companion, fmt::format("{} does not list {}", name, reading.name),
                 name);
    return false;
  }
  for (const Problem& problem : index.report.problems) {
    const bool is_about_index = problem.companion.empty();
    reading.note(problem.fault == Fault::broken ? Fault::wrong_companion : problem.fault,
                 is_about_index ? fmt::format("{}: {}", name, problem.text) : problem.text,
                 is_about_index || problem.companion == reading.name ? name : problem.companion);
  }
  return true;
}

}  // namespace

void read_shard_index(Reading& reading) {
  std::uint64_t count = 0;
  std::string last_file = "/";
  const auto total_size = walk_index(reading.file, [&](const auto&, const std::string& file) {
    if (count++ == 0 || file != last_file) reading.name_companion(last_file = file);
  });
  std::ranges::sort(reading.report.companions, {}, &Companion::name);
  reading.report.facts["tensor_count"] = count;
  if (total_size) reading.report.facts["total_size"] = *total_size;
  if (count == 0) give_up("its weight_map is missing or empty");
  if (has_suffix(last_file, ".bin")) reading.report.format = "pytorch-index";
  if (reading.is_alone()) return;
  check_placements(reading, gather_tensors(reading));
  make_names_unique(reading);
}

void check_shards_beside(Reading& reading) {
  const std::optional<ShardName> shard = ShardName::parse(reading.name);
  if (!shard) return;
  for (std::uint64_t number = 1; number <= shard->count; ++number) {
    reading.name_companion(shard->sibling(number));
  }
  if (!reading.name_companion(shard->index(), false) || reading.is_alone()) return;
  const SharedSource index = reading.open(shard->index(), false);
  if (index && check_by_index(reading, shard->index(), *index)) return;

  TensorCensus census;
  census.enter(reading, reading.name, reading.report, Fault::doubt);
  for (const Companion& sibling : reading.report.companions) {
    const auto report = sibling.required ? read_shard(reading, sibling.name) : std::nullopt;
    if (report) census.enter(reading, sibling.name, *report, Fault::doubt);
  }
}

void TensorCensus::enter(Reading& reading, const std::string& file, const Report& report,
                         Fault if_repeated) {
  const std::string* holder = &*files_.insert(file).first;
  bool reported = false;
  for (const Tensor& tensor : report.tensors) {
    reading.keep(100 + tensor.name.size());
    const auto [first, is_new] = files_by_tensor_.emplace(tensor.name, holder);
    if (is_new || std::exchange(reported, true)) continue;
    reading.note(if_repeated,
                 fmt::format("{} and {} both have a tensor {}", *first->second, file, tensor.name),
                 file);
  }
}

const Format shard_index_format{"safetensors-index", ".index.json", ".safetensors.index.json",
                                is_shard_index, read_shard_index};

}  // namespace mm::formats
