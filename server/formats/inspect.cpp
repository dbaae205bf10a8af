#include "server/formats/inspect.h"

#include <algorithm>

#include "common/crypto.h"
#include "server/formats/findings.h"
#include "server/formats/licence.h"
#include "server/formats/names.h"
#include "server/formats/readers/formats.h"
#include "server/formats/tensor_data.h"

namespace mm::formats {
namespace {

constexpr std::size_t max_models_tried = 32;

// Lends a file to an interface that expects to share it.
SharedSource borrow(const ByteSource& file) { return {SharedSource(), &file}; }

Report read_file(const ByteSource& file, const std::string& name, const OpenCompanion& open,
                 const InspectOptions& options, Budget& budget) {
  Reading reading(file, name, open, options, budget);
  reading.run(read_any);
  Json& facts = reading.report.facts;
  const std::string licence =
      facts.contains("metadata") ? licence_in_metadata(facts["metadata"]) : "";
  if (!licence.empty()) facts["licence"] = licence;
  if (!open && std::ranges::any_of(reading.report.companions, &Companion::required)) {
    reading.doubt("its companions were not looked at");
  }
  return std::move(reading.report);
}

std::vector<std::string> possible_models(const std::string& name, const InspectOptions& options) {
  std::vector<std::string> names = companions_by_name(name);
  std::erase_if(names, [](const std::string& each) { return !has_suffix(each, ".xml .onnx"); });
  for (const std::string& neighbour : options.neighbours) {
    if (names.size() < max_models_tried && has_suffix(neighbour, ".onnx")) {
      names.push_back(neighbour);
    }
  }
  return names;
}

// What the report of a model says about one file of its weights.
Report view_of_weights(Report model, const std::string& model_name, const std::string& name) {
  Report report{.format = model.format == "onnx" ? "onnx-external-data" : "openvino-bin",
                .complete = model.complete,
                .companions = {{model_name}}};
  for (const Problem& problem : model.problems) {
    if (problem.companion == name) {
      report.problems.push_back({problem.fault, problem.text, model_name});
    } else if (problem.companion.empty()) {
      report.problems.push_back({Fault::doubt, model_name + ": " + problem.text, model_name});
    }
  }
  std::erase_if(model.tensors, [&](const Tensor& tensor) { return tensor.file != name; });
  for (Tensor& tensor : model.tensors) tensor.file.clear();
  report.tensors = std::move(model.tensors);
  return report;
}

// Raw weights have no structure, so only a model that uses them can judge them.
std::optional<Report> read_through_model(const ByteSource& file, const std::string& name,
                                         const OpenCompanion& open, const InspectOptions& options) {
  const OpenCompanion only_this = [&](const std::string& wanted) -> Result<SharedSource> {
    return wanted == name ? borrow(file) : nullptr;
  };
  Budget budget = Budget::of(options.thorough);
  for (const std::string& model_name : possible_models(name, options)) {
    const Result<SharedSource> source = open(model_name);
    if (!source || !*source) continue;
    budget.memory = Budget::of(options.thorough).memory;
    Report model = read_file(**source, model_name, only_this, options, budget);
    if (std::ranges::count(model.companions, name, &Companion::name) == 0) continue;
    Report report = view_of_weights(std::move(model), model_name, name);
    report.size = file.size();
    return report;
  }
  return std::nullopt;
}

void add_pickles(Report& report, const Findings& findings) {
  if (report.format == "unknown" && findings.format == "pickle") {
    report.format = findings.format;
    report.problems.clear();
  }
  if (!findings.licence.empty()) report.facts["licence"] = findings.licence;
  if (findings.has_pickle) report.facts["unusual_imports"] = findings.unusual_imports();
  if (!findings.unsearched.empty()) report.facts["not_searched_for_pickles"] = findings.unsearched;
  for (const std::string& why : findings.unread)
    report.problems.push_back({Fault::doubt, "a pickle's imports are not all known: " + why});
}

}  // namespace

Result<Report> inspect(const ByteSource& file, const std::string& name, const OpenCompanion& open,
                       const InspectOptions& options) {
  try {
    Budget budget = Budget::of(options.thorough);
    Report report = read_file(file, name, open, options, budget);
    if (report.format == "unknown" && open) {
      std::optional<Report> weights = read_through_model(file, name, open, options);
      if (weights) report = std::move(*weights);
    }
    if (options.pickles) {
      const Result<Findings> findings = findings_in(file, name, options.thorough);
      if (!findings) return findings.error();
      add_pickles(report, *findings);
    }
    if (options.digests) {
      add_digests(report, file, open);
      Hasher hasher(Algorithm::sha256);
      MM_TRY(TensorData(file, {}).read({.size = file.size()},
                                       [&](std::string_view piece) { hasher.update(piece); }));
      report.facts["sha256"] = hasher.sha256().hex();
    }
    return report;
  } catch (const Unreadable& failure) {
    return failure.error;
  }
}

bool name_claims_format(std::string_view name) {
  // A MindRecord file may have any name, and then says so in its header.
  return may_belong_to_set(name) || std::ranges::any_of(all_formats(), [&](const Format* format) {
           return has_suffix(name, format->suffixes);
         });
}

Result<std::vector<Companion>> companions_of(const ByteSource& file, const std::string& name) {
  Result<Report> report = inspect(file, name);
  if (!report) return report.error();
  return std::move(report->companions);
}

}  // namespace mm::formats
