#include "common/result.h"

#include <gtest/gtest.h>

namespace mm {
namespace {

TEST(Result, FalseStaysFalseHoweverItIsCopied) {
  Result<bool> no = false;
  const Result<bool> constant = false;

  EXPECT_FALSE(Result<bool>(no).value());
  EXPECT_FALSE(Result<bool>(constant).value());
  EXPECT_FALSE(Result<bool>(static_cast<const Result<bool>&&>(constant)).value());
}

TEST(Result, AnErrorIsNoFalse) {
  Result<bool> failed = Error{Errc::disk, "it broke"};

  EXPECT_EQ(Result<bool>(failed).error().cause, "it broke");
}

}  // namespace
}  // namespace mm
