#include <gmock/gmock.h>

#include <thread>

#include "server/metrics/log.h"
#include "server/metrics/metrics.h"

namespace mm {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string scrape() {
  metrics::Page page;
  page.add_defined();
  return page.text();
}

TEST(Counters, ANewHostIsOtherUntilASeriesHasBeenIdle) {
  metrics::Counters errors("errors_total", "Errors.", {"host", "reason"});
  const Instant start = now();
  for (std::size_t host = 0; host < metrics::Counters::max_series; ++host) {
    errors.add({"host" + std::to_string(host), "dns"}, 1, start);
  }
  errors.add({"host0", "dns"}, 1, start + 30min);
  errors.add({"early", "tls"}, 1, start + 30min);
  errors.add({"late", "tls"}, 1, start + 61min);

  const std::string text = scrape();
  EXPECT_THAT(text, HasSubstr(R"(modelmirror_errors_total{host="other",reason="tls"} 1)"));
  EXPECT_THAT(text, HasSubstr(R"({host="late",reason="tls"} 1)"));
  EXPECT_THAT(text, HasSubstr(R"({host="host0",reason="dns"} 2)"));
  EXPECT_THAT(text, Not(HasSubstr("early")));
  EXPECT_EQ(std::ranges::count(text, '{'), metrics::Counters::max_series + 1);
}

TEST(Counters, ALabelStaysText) {
  metrics::Counters odd("odd_total", "Odd.", {"name"});
  odd.add({"a\"} 1\nb\\\xff"});
  EXPECT_THAT(scrape(), HasSubstr(R"(modelmirror_odd_total{name="a\"} 1\\x0ab\\\\xff"} 1)"));
}

TEST(Counter, KeepsEveryDigitOfAPetabyte) {
  metrics::Counter bytes("bytes_total", "Bytes.");
  bytes.add(1'000'000'000'000'001);
  EXPECT_THAT(scrape(), HasSubstr("modelmirror_bytes_total 1000000000000001"));
}

TEST(Histogram, AddsUpMoreThreadsThanItHasShards) {
  metrics::Histogram times("wait_seconds", "Waits.", "kind", {"a", "b"});
  std::vector<std::jthread> threads(20);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int count = 0; count < 1000; ++count) times.observe(1, 1ms);
      times.observe(1, 1ms + 1ns);
      times.observe(1, 1min);
    });
  }
  threads.clear();

  const std::string text = scrape();
  for (const char* line :
       {R"(_bucket{kind="b",le="0.0005"} 0)", R"(_bucket{kind="b",le="0.001"} 20000)",
        R"(_bucket{kind="b",le="30"} 20020)", R"(_bucket{kind="b",le="+Inf"} 20040)",
        R"(_sum{kind="b"} 1220.02002)", R"(_count{kind="b"} 20040)", R"(_count{kind="a"} 0)"}) {
    EXPECT_THAT(text, HasSubstr(std::string("modelmirror_wait_seconds") + line + "\n"));
  }
}

TEST(LogLine, IsOneLineWhateverItsMessage) {
  const std::string message = "a\"\\\n\xff\xe2\x80\xa8";
  EXPECT_EQ(log_line(LogFormat::json, Time(), "warning", message),
            R"({"time":"1970-01-01T00:00:00Z","level":"warning","message":"a\"\\\n\ufffd\u2028"})"
            "\n");
  EXPECT_EQ(log_line(LogFormat::text, Time(), "info", "a\nb"),
            "1970-01-01T00:00:00Z info: a\\x0ab\n");
}

}  // namespace
}  // namespace mm
