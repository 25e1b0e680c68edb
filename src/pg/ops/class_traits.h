// What an operator class declares about its distance, for the planner and the access method.
#pragma once

#include <algorithm>

namespace metricdb::pg {

// How well an index rules rows out. Times are in nanoseconds.
struct Pruning {
  double sift_time;  // to test one row's code
  double exponent;   // to return a share s of the rows, a search measures a share s ^ exponent
};

// The functions take the mean size of a key, and affect only costs.
struct ClassTraits {
  // Nanoseconds for one distance, or 0 if the cost declared for the SQL function applies.
  double (*distance_time)(double key_bytes);
  Pruning (*pruning)(double key_bytes);

  // The distance is a user's function. It may depend on the collation, and must not be given dead
  // rows where that can be avoided.
  bool runs_user_code = false;
  // Swapping the arguments never changes a bit of the result. If this is false, a scan must call
  // OperatorClass::set_query_first().
  bool symmetric = false;
  // bit_count(a # b) computes the same distance.
  bool is_hamming = false;

  // The index options that have an effect.
  bool takes_pivots = false;
  bool takes_splits = false;
};

// Figures that several classes share. All were fitted to the benchmark's sets.

// For a distance that reads each byte of both keys once.
inline double linear_distance_time(double key_bytes) {
  constexpr double kTimePerByte = 0.15;
  return kTimePerByte * key_bytes;
}

inline Pruning signature_pruning(double /*key_bytes*/) {
  return {.sift_time = 0.6, .exponent = 0.6};
}

// Sifting varies most with the data, and the executor corrects this guess as it goes.
inline Pruning vector_pruning(double key_bytes) {
  constexpr double kTimePerKeyByte = 0.006;
  return {.sift_time = std::max(2.0, kTimePerKeyByte * key_bytes), .exponent = 0.85};
}

// For a symmetric distance under a SignatureFamily.
inline constexpr ClassTraits kSignatureTraits{
    .distance_time = linear_distance_time, .pruning = signature_pruning, .symmetric = true};

}  // namespace metricdb::pg
