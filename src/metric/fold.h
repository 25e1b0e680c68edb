// Folds away the differences between texts that a search should not count.
#pragma once

#include "base/bytes.h"

namespace metricdb {

// From UTF-8 to UTF-8 in normal form C, without case, accents, compatibility forms or invisible
// characters. Marks that spell, such as Indic vowels and Japanese voicing, stay.
ByteVector fold_text(Bytes text, Host& host);

}  // namespace metricdb
