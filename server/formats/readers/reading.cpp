#include "server/formats/readers/reading.h"

#include <algorithm>

#include "server/formats/names.h"

namespace mm::formats {
namespace {

constexpr std::ptrdiff_t max_problems_of_a_kind = 50;
constexpr std::size_t max_entries_listed = 1000;
// What a node of a map or of a JSON tree takes besides its text.
constexpr std::uint64_t node_size = 128;

// The tensors whose name an earlier one has, with that earlier one.
std::vector<std::pair<Tensor*, Tensor*>> namesakes(std::deque<Tensor>& tensors) {
  std::vector<std::pair<std::string_view, std::size_t>> sorted;
  sorted.reserve(tensors.size());
  for (const Tensor& tensor : tensors) sorted.emplace_back(tensor.name, sorted.size());
  std::ranges::sort(sorted);
  std::vector<std::pair<Tensor*, Tensor*>> pairs;
  for (std::size_t at = 1; at < sorted.size(); ++at) {
    if (sorted[at].first != sorted[at - 1].first) continue;
    pairs.emplace_back(&tensors[sorted[at - 1].second], &tensors[sorted[at].second]);
  }
  return pairs;
}

}  // namespace

Reading::Reading(const ByteSource& source, std::string file_name, OpenCompanion open,
                 const InspectOptions& given, Budget& budget)
    : file(source, budget), name(std::move(file_name)), options(given), open_(std::move(open)) {
  report.size = file.size();
}

void Reading::run(const Reader& reader) {
  try {
    reader(*this);
    report.complete = true;
  } catch (const Broken& end) {
    note(Fault::broken, end.why);
  } catch (const GaveUp& end) {
    doubt(end.why);
  }
}

void Reading::note(Fault fault, std::string_view text, const std::string& companion) {
  if (distrusted_ && fault != Fault::unsafe_name) fault = Fault::doubt;
  Problem problem{fault, excerpt(text), companion};
  if (std::ranges::count(report.problems, fault, &Problem::fault) < max_problems_of_a_kind &&
      std::ranges::count(report.problems, problem.text, &Problem::text) == 0) {
    report.problems.push_back(std::move(problem));
  }
}

void Reading::distrust(std::string_view why) {
  doubt(why);
  distrusted_ = true;
}

void Reading::add(Tensor tensor) {
  keep(sizeof tensor + 64 + tensor.name.size() + tensor.scope.size() + tensor.type.size() +
       tensor.file.size() + 8 * tensor.shape.size());
  report.tensors.push_back(std::move(tensor));
}

void Reading::add(std::vector<Port>& ports, Port port) const {
  // Ports are held a second time as JSON, and a third as its text.
  std::uint64_t size = 4 * node_size + port.name.size() + port.type.size() + port.layer.size();
  for (const std::string& alias : port.aliases) size += node_size + alias.size();
  for (const Dimension& dimension : port.shape.value_or(std::vector<Dimension>())) {
    const auto* symbol = std::get_if<std::string>(&dimension);
    size += sizeof dimension + (symbol ? symbol->size() : 0);
  }
  keep(3 * size);
  ports.push_back(std::move(port));
}

void Reading::set(Json& object, const std::string& key, Json value) const {
  const auto* text = value.get_ptr<const std::string*>();
  keep(3 * (node_size * (1 + value.size()) + key.size() + (text ? text->size() : 0)));
  object[key] = std::move(value);
}

void Reading::count(Json& counts, const std::string& key) const {
  if (!counts.contains(key)) set(counts, key, 0);
  counts[key] = counts[key].get<std::uint64_t>() + 1;
}

std::optional<std::string> Reading::name_companion(std::string_view given, bool required) {
  std::optional<std::string> safe = safe_name(given);
  if (!safe) {
    note(Fault::unsafe_name,
         fmt::format("it names \"{}\", which is not a file within its folder", given));
  } else if (*safe != name && named_.insert(*safe).second) {
    keep(4 * (node_size + safe->size()));
    report.companions.push_back({*safe, required});
  }
  return safe;
}

SharedSource Reading::open(const std::string& companion, bool required) {
  if (is_alone()) return nullptr;
  const Result<SharedSource> source = open_(companion);
  if (source && *source) return *source;
  if (required && source) {
    note(Fault::missing_companion, companion + " is missing; it belongs beside this file",
         companion);
  } else if (required) {
    note(Fault::doubt, fmt::format("{} was not checked: {}", companion, source.error().cause),
         companion);
  }
  return nullptr;
}

std::optional<Report> Reading::read_companion(const std::string& companion,
                                              const ByteSource& source, const Reader& reader) {
  const std::uint64_t memory = file.budget().memory;
  Reading other(source, companion.substr(companion.rfind('/') + 1), {}, options, file.budget());
  other.run(reader);
  file.budget().memory = memory;  // What the caller keeps of the report, it counts again.
  for (const Problem& problem : other.report.problems) {
    note(problem.fault == Fault::doubt ? Fault::doubt : Fault::wrong_companion,
         fmt::format("{}: {}", companion, problem.text), companion);
  }
  if (!other.report.complete || other.report.verdict() == Verdict::invalid) return std::nullopt;
  return std::move(other.report);
}

void add_entry(Reading& reading, const std::string& path, std::uint64_t size) {
  reading.count(reading.report.facts, "entry_count");
  Json& entries = reading.report.facts["entries"];
  if (entries.size() < max_entries_listed) reading.set(entries, excerpt(path), size);
}

void make_names_unique(Reading& reading) {
  std::set<Tensor*> ambiguous;
  for (const auto& [first, second] : namesakes(reading.report.tensors)) {
    ambiguous.insert({first, second});
  }
  for (Tensor* tensor : ambiguous) {
    reading.keep(tensor->scope.size());
    if (!tensor->scope.empty()) tensor->name = tensor->scope + "/" + tensor->name;
  }
  // A numbered name may itself be taken, so this goes on until none is.
  while (true) {
    reading.file.budget().spend(50 * reading.report.tensors.size());
    const auto pairs = namesakes(reading.report.tensors);
    if (pairs.empty()) return;
    const Tensor* last = nullptr;
    std::size_t number = 0;
    for (const auto& [first, second] : pairs) {
      number = first == last ? number + 1 : 2;
      second->name += fmt::format("#{}", number);
      last = second;
    }
  }
}

}  // namespace mm::formats
