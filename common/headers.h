#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace mm {

struct Header {
  std::string name;
  std::string value;

  bool operator==(const Header&) const = default;
};

// HTTP fields in their order. Names are compared without regard to case.
class Headers {
 public:
  Headers() = default;
  Headers(std::initializer_list<Header> fields);

  // The inverse of wire().
  static Headers parse(std::string_view lines);

  // Control characters become spaces, so no value can start a line of its own.
  void add(std::string_view name, std::string_view value);
  void add(const Headers& others);
  void set(std::string_view name, std::string_view value);
  void remove(std::string_view name);
  void clear() { fields_.clear(); }

  // The first value, or nothing.
  [[nodiscard]] std::string_view get(std::string_view name) const;
  [[nodiscard]] std::size_t count(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return count(name) != 0; }

  // The members of a comma-separated field, over all of its lines.
  [[nodiscard]] std::vector<std::string_view> list(std::string_view name) const;
  [[nodiscard]] bool lists(std::string_view name, std::string_view member) const;

  // Without the fields that belong to one connection (RFC 9110 7.6.1).
  [[nodiscard]] Headers end_to_end() const;

  // "Name: value\r\n" for each.
  [[nodiscard]] std::string wire() const;

  [[nodiscard]] bool empty() const { return fields_.empty(); }
  [[nodiscard]] auto begin() const { return fields_.begin(); }
  [[nodiscard]] auto end() const { return fields_.end(); }

  bool operator==(const Headers&) const = default;

 private:
  std::vector<Header> fields_;
};

// The range that a request asks for. Azure's field for it overrides the standard one.
std::string_view range_in(const Headers& request);

}  // namespace mm
