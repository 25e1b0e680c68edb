#include "sketch/text/text.h"

#include "support/sketch_check.h"
#include "support/strings.h"

namespace metricdb::testing {
namespace {

const Characters kBases = {"a", "c", "g", "t"};
const Characters kLetters = {"a", "e", "e", "i", "o", "n", "r", "s", "t",  "k",
                             "l", "m", "p", "w", "z", "ą", "ż", "ł", "語", "😀"};

// Edited copies of `families` texts of between half and all of `length` characters.
Keys texts(uint64_t seed, size_t count, const Characters& alphabet, size_t length,
           size_t families) {
  Random random(seed);
  Keys keys;
  while (keys.size() < count) {
    Random family(random.below(families));
    const Characters ancestor =
        random_text(family, alphabet, length - family.below(length / 2 + 1));
    keys.push_back(key_of(mutate(random, alphabet, ancestor, random.below(4))));
  }
  return keys;
}

struct TextCheck {
  TextCheck(Edits edits, const Keys& training, const Keys& rows, SketchOptions options = {})
      : metric(edits, Charset::utf8()),
        family(edits, Charset::utf8()),
        check(metric, family, training, rows, options, training.size()) {}

  EditMetric metric;
  TextFamily family;
  SketchCheck check;
};

TEST(Text, WordsGetOneSmallSignature) {
  const Keys rows = texts(1, 300, kLetters, 12, 100);
  Keys queries = texts(2, 6, kLetters, 12, 100);
  for (const Edits edits : {Edits::kLevenshtein, Edits::kDamerau}) {
    TextCheck words(edits, rows, rows);
    EXPECT_EQ(words.check.sketch().code_bytes(), 8);
    EXPECT_LT(words.check.surviving_share(queries, 1), 0.1);
    words.check.check(queries);
    words.check.check({key_of(""), key_of("???"), Key(300, 'e')});
    words.check.check_damage(queries[0]);
  }
}

TEST(Text, GramsBoundLongerTexts) {
  const Keys rows = texts(1, 60, kLetters, 40, 6);
  for (const Edits edits : {Edits::kLevenshtein, Edits::kDamerau}) {
    TextCheck lines(edits, rows, rows);
    EXPECT_EQ(lines.check.sketch().levels().size(), 2);
    lines.check.check(texts(2, 5, kLetters, 40, 6));
    lines.check.check_damage(rows[0], 40);
  }
}

TEST(Text, GenesGetPivotsAndUnrelatedTextsDoNot) {
  const Keys genes = texts(1, 80, kBases, 200, 5);
  TextCheck related(Edits::kLevenshtein, genes, genes);
  EXPECT_GT(related.check.sketch().summary().pivots, 0);
  const Keys queries = texts(2, 2, kBases, 200, 5);
  EXPECT_LT(related.check.surviving_share(queries, 1), 0.25);
  related.check.check(queries);
  related.check.check_damage(genes[0], 20);

  const Keys noise = texts(1, 80, kLetters, 200, 1 << 30);
  EXPECT_EQ(TextCheck(Edits::kLevenshtein, noise, noise).check.sketch().summary().pivots, 0);
}

TEST(Text, TheOptionForcesPivots) {
  const Keys rows = texts(1, 100, kLetters, 12, 100);
  TextCheck words(Edits::kDamerau, rows, rows, {.pivots = 20});
  EXPECT_EQ(words.check.sketch().summary().pivots, 20);
  words.check.check(texts(2, 3, kLetters, 12, 100));
}

TEST(Text, ANewScriptAsksForANewTraining) {
  const Keys training = texts(1, 200, kLetters, 12, 1000);
  EXPECT_EQ(
      TextCheck(Edits::kLevenshtein, training, texts(2, 50, kLetters, 12, 1000)).check.misfits(),
      0);
  const Keys cyrillic = texts(2, 50, {"б", "д", "ж", "и", "л", "я"}, 12, 1000);
  TextCheck check(Edits::kLevenshtein, training, cyrillic);
  EXPECT_GT(check.check.misfits(), 40);
  check.check.check({cyrillic[0], training[0]});
}

TEST(Text, OneHugeKeyDoesNotDecideTheSketch) {
  Keys rows = texts(1, 100, kLetters, 12, 1000);
  rows[0].assign(1 << 20, 'a');
  EXPECT_EQ(TextCheck(Edits::kLevenshtein, rows, {}).check.sketch().code_bytes(), 8);
}

TEST(Text, LengthsFarOutsideTheTrainingAreBounded) {
  Keys rows = texts(1, 30, kLetters, 8, 100);
  for (const size_t length : {0, 62, 63, 64, 65, 256, 70000}) rows.emplace_back(length, 'a');
  for (const Keys& training : {texts(3, 50, kLetters, 8, 100), Keys(1)}) {
    TextCheck check(Edits::kLevenshtein, training, rows);
    EXPECT_GE(check.check.misfits(), 6);
    check.check.check({key_of(""), key_of("aaa"), Key(64, 'a')});
  }
}

}  // namespace
}  // namespace metricdb::testing
