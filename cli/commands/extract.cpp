#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/commands/commands.h"
#include "cli/model_opener.h"
#include "cli/part_file.h"
#include "server/formats/npz_writer.h"

namespace mm::cli {
namespace {

using formats::Report;
using formats::Tensor;
using Tensors = std::vector<const Tensor*>;

Result<void> check_extractable(const Report& report) {
  constexpr auto with_weights = std::to_array<std::string_view>(
      {"onnx", "openvino-xml", "openvino-bin", "safetensors", "safetensors-index"});
  // A shard's own tensors do not depend on the other shards.
  const bool stands_alone = report.format == "safetensors";
  for (const formats::Problem& problem : report.problems) {
    if (problem.fault == formats::Fault::doubt) continue;
    if (stands_alone && problem.fault != formats::Fault::broken) continue;
    return Error{Errc::unprocessable, "the model is invalid: " + problem.text, "fetch it again"};
  }
  if (std::ranges::count(with_weights, report.format) == 0) {
    return Error{Errc::invalid, "weights cannot be taken from the format " + report.format,
                 "give an ONNX, OpenVINO IR or safetensors model"};
  }
  if (report.complete) return {};
  return Error{Errc::unprocessable, "the model cannot be read: " + report.problems.back().text};
}

Result<Tensors> choose_tensors(const Report& report, const std::vector<std::string>& names) {
  Tensors chosen;
  for (const Tensor& tensor : report.tensors) {
    if (names.empty() || std::ranges::count(names, tensor.name) > 0) chosen.push_back(&tensor);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(chosen, name, &Tensor::name) > 0) continue;
    return Error{Errc::not_found, "the model has no tensor " + name,
                 "`modelmirror inspect` lists those that it has"};
  }
  return chosen;
}

// Returns a list of the arrays. With `needs_all`, a tensor that makes no array is an error.
Result<Json> write_arrays(const Model& model, const Tensors& tensors, bool needs_all,
                          PartFile& out) {
  formats::TensorData data(*model.file, model.open);
  formats::NpzWriter writer([&](std::string_view bytes) { return out.append(bytes); });
  std::set<std::string> notes;
  Json arrays = Json::array();
  for (const Tensor* tensor : tensors) {
    const std::optional<formats::NumpyForm> form = formats::NumpyForm::of(*tensor);
    if (!form) {
      const std::string why =
          fmt::format("tensor {} of type {} has no numbers to write", tensor->name, tensor->type);
      if (needs_all) return Error{Errc::unprocessable, why, "name other tensors"};
      notes.insert(why + ", so it is left out");
      continue;
    }
    const Result<std::string> name = writer.add(*tensor, *form, data);
    if (!name) return name.error();
    if (*name != tensor->name)
      notes.insert(fmt::format("{} is written as {}", tensor->name, *name));
    if (!form->becomes().empty()) {
      notes.insert(fmt::format("NumPy has no type {}, so those tensors are written as {}",
                               tensor->type, form->becomes()));
    }
    arrays.push_back({{"name", *name}, {"dtype", form->descr()}, {"shape", form->shape()}});
  }
  MM_TRY(writer.finish());
  for (const std::string& note : notes) print_note(note);
  return arrays;
}

Result<Json> write_npz(const Model& model, const Tensors& tensors, bool needs_all,
                       const fs::path& path) {
  Result<PartFile> out = PartFile::open(path);
  if (!out) return out.error();
  MM_TRY(out->restart(""));
  Result<Json> arrays = write_arrays(model, tensors, needs_all, *out);
  const Result<void> published = arrays ? out->publish() : arrays.error();
  if (published) return arrays;
  std::ignore = out->restart("");  // An empty part is removed.
  return published.error();
}

Result<Exit> extract(const Arguments& arguments) {
  const std::string output = arguments.one("-o,--output");
  std::error_code absent;
  if (fs::equivalent(arguments.one("MODEL"), output, absent) ||
      (fs::exists(output, absent) && !fs::is_regular_file(output, absent))) {
    return Error{Errc::invalid, output + " must not be replaced", "give -o a new file's name"};
  }
  const std::vector<std::string> names = arguments.all("--tensor");
  ModelOpener opener(arguments,
                     names.empty() ? ModelOpener::Need::weights : ModelOpener::Need::structure);
  const Result<Model> model = opener.open(arguments.one("MODEL"));
  if (!model) return model.error();
  const Result<Report> report = model->inspect({.thorough = true});
  if (!report) return report.error();
  MM_TRY(check_extractable(*report));
  const Result<Tensors> tensors = choose_tensors(*report, names);
  if (!tensors) return tensors.error();
  const Result<Json> arrays = write_npz(*model, *tensors, !names.empty(), output);
  if (!arrays) return arrays.error();
  if (arguments.wants_json()) {
    print_json({{"file", output}, {"arrays", *arrays}});
  } else {
    print_line(
        fmt::format("{}: {} array{}", output, arrays->size(), arrays->size() == 1 ? "" : "s"));
  }
  return Exit::success;
}

}  // namespace

Command extract_command() {
  return {.name = "extract",
          .summary = "Write the weights of an ONNX, OpenVINO IR or safetensors model for NumPy",
          .example = "modelmirror extract resnet.xml --tensor conv1/weights -o conv1.npz",
          .scope = Scope::client,
          .parameters = {{"MODEL", "", "A file, a URL, or the SHA-256 of a stored file", true},
                         {"-o,--output", "FILE.npz", "Where to write them", true},
                         {"--tensor", "NAME", "Write only this one; may be repeated", false, true},
                         {"--direct", "", "Read a URL from its host, not through a mirror"}},
          .run = extract};
}

}  // namespace mm::cli
