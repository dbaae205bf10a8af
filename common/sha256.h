#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace mm {

class Sha256 {
 public:
  static Sha256 of(std::string_view data);
  static std::optional<Sha256> from_bytes(std::string_view bytes);
  static std::optional<Sha256> from_hex(std::string_view hex);

  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }
  [[nodiscard]] std::string hex() const;

  auto operator<=>(const Sha256&) const = default;

 private:
  std::array<char, 32> bytes_{};
};

}  // namespace mm
