#pragma once

#include <fmt/format.h>

#include <set>

#include "server/formats/inspect.h"
#include "server/formats/readers/window.h"

namespace mm::formats {

template <class... Values>
[[noreturn]] void broken(fmt::format_string<Values...> why, Values&&... values) {
  throw Broken{fmt::format(why, std::forward<Values>(values)...)};
}

template <class... Values>
[[noreturn]] void give_up(fmt::format_string<Values...> why, Values&&... values) {
  throw GaveUp{fmt::format(why, std::forward<Values>(values)...)};
}

// One file while it is read: what a reader is given, and where it puts what it finds.
class Reading {
 public:
  using Reader = std::function<void(Reading&)>;

  Reading(const ByteSource& source, std::string file_name, OpenCompanion open,
          const InspectOptions& given, Budget& budget);

  // Makes a problem of an early end. Only Unreadable gets past it.
  void run(const Reader& reader);

  void note(Fault fault, std::string_view text, const std::string& companion = "");
  void doubt(std::string_view text) { note(Fault::doubt, text); }
  // For a file whose rules may not be the known ones: nothing found from now on is certain.
  void distrust(std::string_view why);

  // These count against the budget.
  void keep(std::uint64_t bytes) const { file.budget().keep(bytes); }
  void add(Tensor tensor);
  void add(std::vector<Port>& ports, Port port) const;
  void set(Json& object, const std::string& key, Json value) const;
  void count(Json& counts, const std::string& key) const;

  // Lists a companion by a name from the file. Gives its safe name, or notes that it has none.
  std::optional<std::string> name_companion(std::string_view given, bool required = true);
  // Null if it cannot be looked at. If it is required, that is noted.
  SharedSource open(const std::string& companion, bool required = true);
  [[nodiscard]] bool is_alone() const { return !open_; }
  [[nodiscard]] const OpenCompanion& opener() const { return open_; }
  // Reads a companion by itself, and takes over its problems. Nothing unless it is sound.
  std::optional<Report> read_companion(const std::string& companion, const ByteSource& source,
                                       const Reader& reader);

  Window file;
  const std::string name;
  const InspectOptions& options;
  Report report;

 private:
  OpenCompanion open_;
  std::set<std::string> named_;
  bool distrusted_ = false;
};

// Counts a member of an archive, and lists it if it is among the first.
void add_entry(Reading& reading, const std::string& path, std::uint64_t size);

// Prefixes the scope to names that several tensors have, and numbers those that still collide.
void make_names_unique(Reading& reading);

}  // namespace mm::formats
