#pragma once

#include "common/clock.h"
#include "server/http/responder.h"

namespace mm {

// Passes a response on, and notes when its first byte was ready to go.
class Stopwatch final : public Responder {
 public:
  explicit Stopwatch(Responder& client) : client_(client) {}

  [[nodiscard]] Instant::duration elapsed() const { return now() - began_; }
  // Empty if nothing was sent.
  [[nodiscard]] std::optional<Instant::duration> first_byte() const { return first_byte_; }

  Task<Result<std::string_view>> read_body() override { return client_.read_body(); }
  void begin(const ResponseHead& head) override { client_.begin(head); }
  Task<bool> write(std::string_view bytes) override { return sending().write(bytes); }
  Task<bool> write(const File& file, ByteRange range) override {
    return sending().write(file, range);
  }
  Task<bool> flush() override { return sending().flush(); }
  Task<bool> finish(std::string_view last_bytes) override { return sending().finish(last_bytes); }
  Task<bool> keep_waiting(std::optional<ExpectedHead> expected) override {
    return client_.keep_waiting(expected);
  }
  Task<> tunnel(Fd upstream) override { return sending().tunnel(std::move(upstream)); }
  Task<> intercept(Interception interception) override {
    return sending().intercept(std::move(interception));
  }

  [[nodiscard]] int status() const override { return client_.status(); }
  [[nodiscard]] std::uint64_t body_bytes() const override { return client_.body_bytes(); }
  [[nodiscard]] bool finished() const override { return client_.finished(); }

 private:
  Responder& sending() {
    if (!first_byte_) first_byte_ = elapsed();
    return client_;
  }

  Responder& client_;
  const Instant began_ = now();
  std::optional<Instant::duration> first_byte_;
};

}  // namespace mm
