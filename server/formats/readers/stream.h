#pragma once

#include <memory>

#include "server/formats/readers/window.h"

namespace mm::formats {

// Bytes that are read once, from first to last. Damage ends a stream after the bytes before it,
// since a loader may have acted on those.
class Stream {
 public:
  explicit Stream(Budget& budget) : budget_(budget) {}
  Stream(const Stream&) = delete;
  virtual ~Stream() = default;

  // Both give fewer bytes only at the end. They are valid until the next call.
  std::string_view peek(std::size_t count);
  std::string_view take(std::size_t count);
  // False if the stream ends first.
  bool skip(std::uint64_t count);

  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] Budget& budget() const { return budget_; }
  // Why it has ended early. Empty if it has not.
  [[nodiscard]] const std::string& damage() const { return damage_; }

 protected:
  // Returns how much it has filled in, which is nothing only at the end.
  virtual std::size_t produce(std::span<char> into) = 0;
  // Passes over bytes without producing them, as far as it can. Returns how many.
  virtual std::uint64_t jump(std::uint64_t /*count*/) { return 0; }
  void note_damage(std::string why) { damage_ = std::move(why); }

 private:
  Budget& budget_;
  std::string buffer_;
  std::size_t taken_ = 0;
  std::size_t next_read_ = 4096;
  std::uint64_t position_ = 0;
  bool has_ended_ = false;
  std::string damage_;
};

// The range lies within the source.
class RangeStream final : public Stream {
 public:
  RangeStream(const ByteSource& source, ByteRange range, Budget& budget)
      : Stream(budget), source_(source), left_(range) {}

 private:
  std::size_t produce(std::span<char> into) override;
  std::uint64_t jump(std::uint64_t count) override;

  const ByteSource& source_;
  ByteRange left_;
};

// The rest of a stream as a file: in memory if it is small, and else in $TMPDIR.
SharedSource copy_of(Stream& stream);

}  // namespace mm::formats
