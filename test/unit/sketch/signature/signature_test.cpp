#include "sketch/signature/signature.h"

#include <bit>
#include <set>

#include "support/sketch_check.h"
#include "support/strings.h"

namespace metricdb::testing {
namespace {

// Noisy copies of a few strings, with one bit in 2^sparseness set.
Keys bit_strings(uint64_t seed, size_t count, size_t bytes, int sparseness, BitLayout layout) {
  Random noise(seed);
  Keys keys;
  while (keys.size() < count) {
    Random family(noise.below(8));
    Key key(layout == BitLayout::kCounted ? 4 : 0);
    if (!key.empty()) store(key.data(), static_cast<uint32_t>(8 * bytes));
    for (size_t i = 0; i < bytes; ++i) {
      uint64_t bits = keys.size() == 3 ? 0 : 0xff;
      for (int j = 0; j < sparseness; ++j)
        bits &= noise.below(16) == 0 ? noise.next() ^ family.next() : family.next();
      key.push_back(static_cast<uint8_t>(bits));
    }
    keys.push_back(key);
  }
  return keys;
}

using Tokens = std::vector<std::string>;

// A few tokens are in most sets, and most tokens in few.
Tokens random_tokens(Random& random, size_t most) {
  Tokens tokens(random.below(most + 1));
  for (std::string& token : tokens)
    token = std::to_string(random.below(1 + random.below(1 << random.below(14))));
  return tokens;
}

Keys token_sets(uint64_t seed, size_t count, size_t most) {
  Random random(seed);
  Keys keys;
  while (keys.size() < count) keys.push_back(key_of_set(random_tokens(random, most)));
  return keys;
}

TEST(BitString, CountsBitsAtAnyLength) {
  for_each_target([] {
    for (size_t bytes = 0; bytes < 200; bytes += 1 + bytes / 8) {
      const Keys pair = bit_strings(bytes, 2, bytes, 1, BitLayout::kBytes);
      BitCounts expected;
      for (size_t i = 0; i < bytes; ++i) {
        expected.both += std::popcount<uint8_t>(pair[0][i] & pair[1][i]);
        expected.either += std::popcount<uint8_t>(pair[0][i] | pair[1][i]);
      }
      EXPECT_EQ(count_bits(pair[0], pair[1]).both, expected.both);
      EXPECT_EQ(count_bits(pair[0], pair[1]).either, expected.either);
    }
  });
}

TEST(Set, MatchesStandardSets) {
  Random random(1);
  TestHost host;
  for (int i = 0; i < 300; ++i) {
    Tokens a = random_tokens(random, 12);
    Tokens b = random_tokens(random, 12);
    for (const size_t length : {0, 254, 255, 300}) {
      if (random.below(3) == 0) a.emplace_back(length, 'x');
      if (random.below(3) == 0) b.emplace_back(length, 'x');
    }
    std::set<std::string> either(a.begin(), a.end());
    const size_t sizes = either.size() + std::set(b.begin(), b.end()).size();
    either.insert(b.begin(), b.end());
    EXPECT_EQ(SetMetric().probe(key_of_set(a), host)->distance(key_of_set(b), kInfinity),
              jaccard_distance(sizes - either.size(), either.size()));
  }
}

TEST(Signature, BoundsHamming) {
  for (const size_t bytes : {0, 1, 8, 33, 200, 600}) {
    SCOPED_TRACE(bytes);
    const BitLayout layout = bytes % 2 == 0 ? BitLayout::kBytes : BitLayout::kCounted;
    const BitStringMetric metric(layout, hamming_of);
    const auto family = SignatureFamily::for_hamming(layout);
    const Keys rows = bit_strings(1, 70, bytes, 1, layout);
    const Keys queries = bit_strings(2, 4, bytes, 1, layout);
    SketchCheck check(metric, family, rows, rows);
    check.check(queries);
    check.check_damage(queries[0], 30);
    if (bytes >= 8) {
      EXPECT_LT(check.surviving_share(Keys(queries.begin(), queries.begin() + 3), 1), 0.15);
    }
  }
}

TEST(Signature, BoundsTanimoto) {
  for (const auto& [bytes, sparseness] :
       {std::pair(0, 1), {2, 1}, {21, 1}, {128, 1}, {256, 5}, {400, 1}}) {
    SCOPED_TRACE(bytes);
    const BitStringMetric metric(BitLayout::kCounted, jaccard_of);
    const auto family = SignatureFamily::for_jaccard(BitLayout::kCounted);
    const Keys rows = bit_strings(1, 70, bytes, sparseness, BitLayout::kCounted);
    SketchCheck check(metric, family, rows, rows);
    check.check(bit_strings(2, 4, bytes, sparseness, BitLayout::kCounted));
    check.check_damage(rows[0], 10);
  }
}

TEST(Signature, BoundsSetsLikeAndUnlikeTheTraining) {
  const SetMetric metric;
  const auto family = SignatureFamily::for_sets();
  for (const auto& [trained, stored] : {std::pair(20, 20), {0, 20}, {3, 200}, {200, 100}}) {
    Keys queries = token_sets(2, 4, stored);
    queries.emplace_back();
    SketchCheck check(metric, family, token_sets(3, 100, trained), token_sets(1, 100, stored));
    check.check(queries);
    check.check_damage(queries[0], 20);
    EXPECT_EQ(check.misfits() > 0, trained < stored);
  }
}

TEST(Signature, RulesOutMostSets) {
  const SetMetric metric;
  const auto family = SignatureFamily::for_sets();
  const Keys rows = token_sets(1, 1000, 30);
  Keys queries = token_sets(2, 20, 30);
  std::erase(queries, Key());
  EXPECT_LT(SketchCheck(metric, family, rows, rows).surviving_share(queries, 3), 0.1);
}

}  // namespace
}  // namespace metricdb::testing
