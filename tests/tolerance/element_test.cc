#include "tolerance/element.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

using enum DType;
using enum Outcome;

// Of float32 at 1.
constexpr Extended kUlp = 0x1p-23L;

ElementOutcome fit_of(Number observed, const Bounded<Extended>& reference, DType dtype = kFloat32) {
  return judge_element(observed, reference, dtype, Profile{});
}

Bounded<Extended> computed(Extended value, Error error = {}, Flags flags = 0) {
  return {value, 0, error, static_cast<Flags>(flags | kRounded)};
}

TEST(Outcome, PassesWithinTightAndFailsBeyondHard) {
  const Bounded<Extended> reference = computed(1, {4 * kUlp, 8 * kUlp});
  const Error allowed = allowance(reference, kFloat32, Profile{});
  EXPECT_EQ(allowed, (Error{5 * kUlp, 10 * kUlp}));
  EXPECT_EQ(fit_of({1 - allowed.tight}, reference).outcome, kPass);
  EXPECT_EQ(fit_of({1 + allowed.tight + kUlp}, reference).outcome, kSuspect);
  EXPECT_EQ(fit_of({1 + allowed.hard}, reference).outcome, kSuspect);
  EXPECT_EQ(fit_of({1 + allowed.hard + kUlp}, reference).outcome, kFail);
  EXPECT_EQ(fit_of({1 + 3 * allowed.hard}, reference).ratio(), 3);
}

TEST(Outcome, ACopyMustBeExactExceptForTheSignOfZero) {
  EXPECT_EQ(fit_of({1}, {1}).outcome, kPass);
  EXPECT_EQ(fit_of({1 + kUlp}, {1}).outcome, kFail);
  EXPECT_EQ(fit_of({-0.0L}, {0}).outcome, kPass);
}

TEST(Outcome, TheLastRoundingIsInTheOutputsOwnUlps) {
  EXPECT_EQ(fit_of({1 + 0x1p-7L}, computed(1), kBFloat16).outcome, kPass);
  EXPECT_EQ(fit_of({1 + 0x1p-7L}, computed(1), kFloat16).outcome, kFail);
}

TEST(Outcome, AValueOfTheWrongClassFailsAndSaysHow) {
  const auto expect_miss = [](Extended observed, Extended reference, Miss miss) {
    const ElementOutcome outcome = fit_of({observed}, computed(reference));
    EXPECT_EQ(outcome.outcome, kFail) << observed << " for " << reference;
    EXPECT_EQ(outcome.miss, miss) << observed << " for " << reference;
  };
  expect_miss(kNan, 1, Miss::kNan);
  expect_miss(kInfinity, 1, Miss::kInfinity);
  expect_miss(-kInfinity, kInfinity, Miss::kInfinity);
  expect_miss(1, kNan, Miss::kFinite);
  expect_miss(1, kInfinity, Miss::kFinite);
  EXPECT_EQ(fit_of({kNan}, computed(kNan)).outcome, kPass);
}

TEST(Outcome, InfinityIsRightOnceTheBoundReachesTheLargestNumber) {
  EXPECT_EQ(fit_of({kInfinity}, computed(1e6), kFloat16).outcome, kPass);
  EXPECT_EQ(fit_of({kInfinity}, computed(65490), kFloat16).outcome, kPass);
  EXPECT_EQ(fit_of({kInfinity}, computed(65000), kFloat16).outcome, kFail);
  EXPECT_EQ(fit_of({-kInfinity}, computed(1e6), kFloat16).outcome, kFail);
  EXPECT_EQ(fit_of({65504}, computed(1e6), kFloat16).outcome, kFail);
}

TEST(Outcome, ABoundWiderThanTheAnswerCanFailButNotPass) {
  EXPECT_EQ(fit_of({1}, computed(1, both(2))).outcome, kUndecided);
  EXPECT_EQ(fit_of({10}, computed(1, both(2))).outcome, kFail);
  EXPECT_EQ(fit_of({10}, computed(1, both(kInfinity))).outcome, kUndecided);
}

TEST(Outcome, FlagsSoftenAFailure) {
  EXPECT_EQ(fit_of({2}, computed(1, {}, kUnspecified)).outcome, kUndecided);
  EXPECT_EQ(fit_of({2}, computed(kNan, {}, kIndeterminate)).outcome, kUndecided);
  EXPECT_EQ(fit_of({kInfinity}, computed(1, {}, kOutOfRange)).outcome, kSuspect);
  EXPECT_EQ(fit_of({-kInfinity}, computed(kNan, {}, kPole)).outcome, kPass);
  EXPECT_EQ(fit_of({2}, computed(kNan, {}, kPole)).outcome, kFail);
}

TEST(Outcome, AComplexResultFailsByNormAndIsOnlySuspectByItsSmallerPart) {
  Bounded<Extended> reference{1, 1e-12L, {}, kRounded};
  EXPECT_EQ(fit_of({1, 0}, reference, kComplex64).outcome, kPass);
  EXPECT_EQ(fit_of({1, 1e-5L}, reference, kComplex64).outcome, kFail);
  reference.flags |= kPartwise;
  EXPECT_EQ(fit_of({1, 1e-12F}, reference, kComplex64).outcome, kPass);
  EXPECT_EQ(fit_of({1, 0}, reference, kComplex64).outcome, kSuspect);
  EXPECT_EQ(fit_of({1, 0}, reference, kComplex64).miss, Miss::kSmallerPart);
}

TEST(Outcome, IntegersAreExactUntilTheyOverflow) {
  EXPECT_EQ(fit_of({0x1p62L + 1}, computed(0x1p62L + 1), kInt64).outcome, kPass);
  EXPECT_EQ(fit_of({0x1p62L}, computed(0x1p62L + 1), kInt64).outcome, kFail);
  EXPECT_EQ(fit_of({-128}, computed(128), kInt8).outcome, kUndecided);
}

TEST(Outcome, TwoSidesMayDifferByTheSumOfTheirErrors) {
  const Error error{0.25L, 0.5L};
  EXPECT_EQ(judge_identity(computed(10.5L, error), computed(10, error)).outcome, kPass);
  EXPECT_EQ(judge_identity(computed(11, error), computed(10, error)).outcome, kSuspect);
  EXPECT_EQ(judge_identity(computed(11.25L, error), computed(10, error)).outcome, kFail);
  EXPECT_EQ(judge_identity(computed(kNan), computed(10, error)).outcome, kFail);
}

}  // namespace
}  // namespace ulpfuzz
