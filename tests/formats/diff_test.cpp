#include "server/formats/diff.h"

#include "tests/formats/samples.h"

namespace mm::formats {
namespace {

Diff diff_from_linear(const std::string& name) {
  Folder folder("onnx");
  folder.files["cut.onnx"] = folder.files["linear.onnx"].substr(0, 60);
  return diff(folder.inspect("linear.onnx", {.digests = true}),
              folder.inspect(name, {.digests = true}));
}

Report with_inputs(std::vector<Port> inputs) {
  return {.complete = true, .inputs = std::move(inputs)};
}

TEST(Diff, LeadsWithWhatBreaksCallers) {
  const Diff found = diff_from_linear("renamed.onnx");

  EXPECT_TRUE(found.interface_differs());
  EXPECT_THAT(found.lines(3),
              ElementsAre("input renamed: input -> data", "opset changed: ai.onnx 13 -> 17",
                          "tensor changed: w: other values", "and 1 more"));
}

TEST(Diff, TakesNewWeightsAndNewSymbolsAsHarmless) {
  const Diff found = diff_from_linear("retrained.onnx");

  EXPECT_FALSE(found.interface_differs());
  EXPECT_EQ(found.lines().front(), "tensor changed: w: other values");
  EXPECT_THAT(diff_from_linear("linear.onnx").changes, IsEmpty());
}

TEST(Diff, SeesADynamicDimensionBecomeFixed) {
  EXPECT_EQ(diff_from_linear("fixed.onnx").lines().front(),
            "input shape changed: input: FLOAT [batch, 2] -> FLOAT [1, 2]");
}

TEST(Diff, ComparesValuesHoweverTheyAreStored) {
  for (const char* name : {"external.onnx", "typed.onnx"}) {
    EXPECT_THAT(diff_from_linear(name).lines(),
                Not(testing::Contains(testing::StartsWith("tensor changed"))));
  }
}

TEST(Diff, SaysThatAFileIsBrokenRatherThanListingLosses) {
  EXPECT_THAT(diff_from_linear("cut.onnx").lines(),
              ElementsAre(testing::StartsWith("the new file is broken: cut off"),
                          testing::StartsWith("size changed")));
}

TEST(Diff, DoesNotPassOtherBytesOffAsEqual) {
  Folder folder("other");
  const Report before = folder.inspect("legacy.pt", {.digests = true});
  folder.files["legacy.pt"].back() = 'x';

  EXPECT_THAT(diff(before, folder.inspect("legacy.pt", {.digests = true})).lines(),
              ElementsAre(testing::StartsWith("the bytes differ")));
}

TEST(Diff, TellsReplacementsAndReorderingsFromRenames) {
  const Port a{"a", "FLOAT"};
  const Port b{"b", "INT64"};

  EXPECT_THAT(diff(with_inputs({a}), with_inputs({b})).lines(),
              ElementsAre("input removed: a FLOAT [...]", "input added: b INT64 [...]"));
  EXPECT_THAT(diff(with_inputs({a, b}), with_inputs({b, a})).lines(),
              ElementsAre("inputs reordered: now b, a"));
  EXPECT_THAT(diff(with_inputs({a}), with_inputs({{"a", "f32"}})).lines(), IsEmpty());
}

}  // namespace
}  // namespace mm::formats
