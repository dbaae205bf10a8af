#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/origin.h"

// The ways in which upstreams commonly answer.
namespace mm::test {

struct FileOptions {
  struct Pause {
    std::size_t before_byte = 0;
    Gate gate;
  };

  Headers headers;  // Added to the usual ones, or in their place.
  bool ranges = true;
  bool etag = true;
  // Every response that holds this byte waits there for the gate.
  std::optional<Pause> pause;
  // The first response to reach each of these offsets is dropped there.
  std::vector<std::size_t> cuts;
};

// A file as an object store serves it, with a strong ETag, ranges and conditions.
Script file(std::string content, FileOptions options = {});

Script reply(int status, std::string body = "", Headers headers = {});
Script redirect(std::string location);

// Answers with the body of the request.
Script echo();

// One script for each request; the last serves all that follow.
Script in_turn(std::vector<Script> scripts);

// A 401 for any request without this Authorization.
Script guarded(std::string authorization, Script script);

}  // namespace mm::test
