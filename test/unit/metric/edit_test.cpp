#include "metric/edit.h"

#include <gtest/gtest.h>

#include <map>

#include "base/rounding.h"
#include "support/sketch_check.h"
#include "support/strings.h"

namespace metricdb::testing {
namespace {

// The full matrix, with Lowrance and Wagner's general swap for Damerau.
int textbook(Edits edits, const Characters& a, const Characters& b) {
  std::map<std::string, int> numbers;
  const auto number = [&](const Characters& text) {
    std::vector<int> numbered = {-1};
    for (const auto& character : text)
      numbered.push_back(numbers.emplace(character, numbers.size()).first->second);
    return numbered;
  };
  const std::vector<int> x = number(a);
  const std::vector<int> y = number(b);
  const auto rows = static_cast<int>(x.size());
  const auto columns = static_cast<int>(y.size());
  std::vector<int> cells(x.size() * y.size());
  std::vector<int> last_rows(numbers.size());
  int* d = cells.data();
  int* last_row = last_rows.data();
  for (int j = 0; j < columns; ++j) d[j] = j;
  for (int i = 1; i < rows; ++i) {
    int* row = d + static_cast<ptrdiff_t>(i) * columns;
    const int* letters = y.data();
    const int letter = x[i];
    row[0] = i;
    for (int j = 1, l = 0; j < columns; ++j) {
      int best = row[j - columns - 1] + (letter == letters[j] ? 0 : 1);
      if (row[j - columns] < best) best = row[j - columns] + 1;
      if (row[j - 1] < best) best = row[j - 1] + 1;
      if (const int k = last_row[letters[j]]; edits == Edits::kDamerau && k > 0 && l > 0) {
        best = std::min(best, d[(k - 1) * columns + l - 1] + (i - k) + (j - l) - 1);
      }
      if (letter == letters[j]) l = j;
      row[j] = best;
    }
    last_row[letter] = i;
  }
  return cells.back();
}

double distance(Edits edits, const Charset& charset, const Key& a, const Key& b) {
  TestHost host;
  return EditMetric(edits, charset).probe(a, host)->distance(b, kInfinity);
}

void check_pair(Edits edits, const Characters& a, const Characters& b) {
  TestHost host;
  const Key query = key_of(a);
  const Key key = key_of(b);
  const double truth = textbook(edits, a, b);
  const Owned<Probe> probe = EditMetric(edits, Charset::utf8()).probe(query, host);
  for (const double limit :
       {kInfinity, truth, just_below(truth), truth + 1, truth / 2, 2 * truth, -1.0}) {
    const double found = probe->distance(key, limit);
    ASSERT_TRUE(truth <= limit ? found == truth : found > limit && found <= truth)
        << std::string(query.begin(), query.end()) << " to " << std::string(key.begin(), key.end())
        << " is " << truth << ", but within " << limit << " gave " << found;
  }
}

const std::array<Characters, 4> kAlphabets = {{{"a", "b"},
                                               {"a", "c", "g", "t"},
                                               {"a", "b", "c", "d", "e", "f", "g", "h", "i"},
                                               {"a", "b", "ż", "ź", "語", "😀"}}};

void check_random_pairs(int count, size_t shortest, size_t longest) {
  Random random(longest);
  for (int i = 0; i < count && !::testing::Test::HasFailure(); ++i) {
    const Characters& alphabet = kAlphabets[random.below(kAlphabets.size())];
    const Characters a = random_text(random, alphabet, shortest + random.below(longest - shortest));
    const Characters b =
        i % 3 == 0 ? random_text(random, alphabet, random.below(longest))
                   : mutate(random, alphabet, a, random.below(2 + random.below(longest / 2)));
    for (const Edits edits : {Edits::kLevenshtein, Edits::kDamerau}) {
      check_pair(edits, a, b);
      check_pair(edits, b, a);
    }
  }
}

TEST(Edit, ShortTextsMatchTheTextbook) { check_random_pairs(1500, 0, 12); }
TEST(Edit, TextsAroundOneWordMatchTheTextbook) { check_random_pairs(100, 60, 70); }
TEST(Edit, TextsAroundTwoWordsMatchTheTextbook) { check_random_pairs(30, 124, 134); }

TEST(Edit, LongTextsMatchTheTextbook) {
  for_each_target([] { check_random_pairs(12, 120, 400); });
}

// Near and far keys of many lengths, some of them empty, at limits that cut through them.
void check_batch(Random& random, size_t length) {
  TestHost host;
  const Characters& alphabet = kAlphabets[random.below(kAlphabets.size())];
  const Characters text = random_text(random, alphabet, length);
  const Key query = key_of(text);
  std::vector<Key> keys(1 + random.below(40));
  for (Key& key : keys) {
    key = key_of(random.below(4) == 0
                     ? random_text(random, alphabet, random.below(4) * random.below(length + 40))
                     : mutate(random, alphabet, text, random.below(length / 2)));
  }
  const std::vector<Bytes> views(keys.begin(), keys.end());
  for (const Edits edits : {Edits::kLevenshtein, Edits::kDamerau}) {
    std::vector<double> truths;
    for (const Key& key : keys) truths.push_back(distance(edits, Charset::utf8(), query, key));
    const Owned<Probe> probe = EditMetric(edits, Charset::utf8()).probe(query, host);
    for (const double limit : {kInfinity, truths[0], just_below(truths.back()), 13.0, 0.0, -1.0}) {
      std::vector<double> found(keys.size());
      probe->measure_all(views, limit, found.data(), host);
      for (size_t at = 0; at < keys.size(); ++at) {
        ASSERT_TRUE(truths[at] <= limit ? found[at] == truths[at]
                                        : found[at] > limit && found[at] <= truths[at])
            << "from " << length << " characters, " << truths[at] << " within " << limit << " gave "
            << found[at];
      }
    }
  }
}

TEST(Edit, KeysMeasuredTogetherMatchThoseMeasuredAlone) {
  Random random(4);
  for_each_target([&] {
    for (const size_t length : {19, 20, 63, 64, 65, 128, 129, 200, 380, 1024, 1025})
      check_batch(random, length);
  });
  for (int i = 0; i < 60; ++i) check_batch(random, 20 + random.below(250));
}

TEST(Edit, AShiftedTextMatchesTheTextbook) {
  Random random(1);
  for (const ptrdiff_t shift : {30, 64, 130, 300}) {
    const Characters whole = random_text(random, kAlphabets[2], 700 + shift);
    const Characters head(whole.begin(), whole.end() - shift);
    const Characters tail(whole.begin() + shift, whole.end());
    for_each_target([&] { check_pair(Edits::kLevenshtein, head, tail); });
    check_pair(Edits::kLevenshtein, tail, whole);
    check_pair(Edits::kLevenshtein, whole, tail);
  }
}

// Each kind of swap, at each place around the boundary between two words and between two stripes.
TEST(Edit, ASwapMayCrossWords) {
  Random random(3);
  const Key around = key_of(random_text(random, kAlphabets[2], 1100));
  const auto with = [&](ptrdiff_t at, std::string_view middle, uint8_t padding, size_t padded) {
    Key key = around;
    key.insert(key.begin() + at, middle.begin(), middle.end());
    key.insert(key.end(), padded, padding);
    return key;
  };
  for_each_target([&] {
    for (const ptrdiff_t at : {60, 61, 62, 63, 64, 508, 509, 510, 511, 512}) {
      // Unlike tails make the band wide enough for a wavefront.
      for (const size_t tail : {0, 200}) {
        for (const std::string_view swapped : {"YX", "Y--X"}) {
          const Key a = with(at, "XY", '<', tail);
          const Key b = with(at, swapped, '>', tail);
          ASSERT_EQ(distance(Edits::kDamerau, {}, a, b), swapped.size() - 1 + tail) << at;
          ASSERT_EQ(distance(Edits::kDamerau, {}, b, a), swapped.size() - 1 + tail) << at;
        }
      }
    }
  });
}

TEST(Edit, DamerauMayEditASwappedPair) {
  EXPECT_EQ(distance(Edits::kDamerau, {}, key_of("ca"), key_of("abc")), 2);
  EXPECT_EQ(distance(Edits::kLevenshtein, {}, key_of("ca"), key_of("abc")), 3);
}

TEST(Edit, TheCharsetDecidesWhatACharacterIs) {
  EXPECT_EQ(distance(Edits::kLevenshtein, Charset::utf8(), key_of("語"), key_of("a")), 1);
  EXPECT_EQ(distance(Edits::kLevenshtein, {}, key_of("語"), key_of("a")), 3);
}

TEST(Edit, MeasuresNearDuplicatesOfAMegabyte) {
  Random random(2);
  Key a(1 << 20);
  for (uint8_t& byte : a) byte = 'a' + random.below(26);
  Key b = a;
  for (size_t at = 0; at < b.size(); at += 1 << 13) b[at] = '#';
  EXPECT_EQ(distance(Edits::kLevenshtein, Charset::utf8(), a, b), 128);
}

TEST(Edit, CanBeCancelled) {
  const Key a(1 << 20, 'a');
  const Key b(1 << 20, 'b');
  TestHost host;
  const Owned<Probe> probe = EditMetric(Edits::kDamerau, {}).probe(a, host);
  host.checks_until_cancel = 20;
  EXPECT_THROW(probe->distance(b, kInfinity), Cancelled);
}

}  // namespace
}  // namespace metricdb::testing
