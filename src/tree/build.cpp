#include "tree/build.h"

#include "tree/loader.h"
#include "tree/sample.h"

namespace metricdb {
namespace {

// With less, a few of the largest keys would not fit.
constexpr size_t kLeastMemoryBytes = 4 * kMaxKeyBytes;
constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kLeastBufferBytes = size_t{16} << 10;
// Piles much larger than this are slower to partition, for they do not fit the processor's cache.
constexpr size_t kIdealPileBytes = size_t{48} << 20;
constexpr size_t kMostPiles = 256;
constexpr size_t kSampleRowsPerPile = 64;
// What a row takes in memory besides its bytes in the pile: itself, its point and its scores.
constexpr size_t kRowOverhead = sizeof(Row) + sizeof(Point) + 2 * sizeof(uint64_t);
// Regions' entries are put into nodes when there are this many.
constexpr size_t kMostLooseEntries = 4096;

// Random rows of a pile, with their keys.
class PileSample {
 public:
  PileSample(const Index& index, Pile& pile, size_t count, size_t max_bytes)
      : rows_(index.host), arena_(index.host) {
    constexpr size_t kLeastRows = 2;
    const size_t row_bytes = pile.bytes() / pile.rows() + kRowOverhead;
    uint64_t wanted = std::max(kLeastRows, std::min(count, max_bytes / row_bytes));
    uint64_t left = pile.rows();
    size_t bytes = 0;
    Random random(left);
    pile.read(kChunkBytes, [&](std::span<Row> rows) {
      for (Row row : rows) {
        if (random.below(left--) >= wanted) continue;
        --wanted;
        if (rows_.size() >= kLeastRows && bytes + row.place.bytes > max_bytes) continue;
        bytes += row.place.bytes;
        row.tags = arena_.keep({row.tags, index.filter_columns * sizeof(Tag)});
        row.code = arena_.keep({row.code, pile.code_bytes()});
        row.key = arena_.keep(row.key_bytes());
        rows_.push_back(row);
      }
    });
    shuffle(span_of(rows_), random);
  }

  std::span<Row> rows() { return span_of(rows_); }

 private:
  Vector<Row> rows_;
  Arena arena_;
};

ByteVector train(const Index& index, Pile& pile, size_t memory_bytes) {
  PileSample sample(index, pile, index.family.sample_rows(), memory_bytes / 2);
  Vector<Bytes> keys(index.host);
  for (const Row& row : sample.rows()) keys.push_back(row.key_bytes());
  return index.family.train({span_of(keys), pile.rows(), memory_bytes / 2, index.options},
                            index.metric, index.host);
}

// A tree of cuts, made on a sample, that sends each row to one of several piles.
class Router {
 public:
  Router(Partitioner& partitioner, std::span<Point> sample, size_t piles, Host& host)
      : forks_(host) {
    root_ = grow(partitioner, sample, (sample.size() + piles - 1) / piles);
  }

  size_t piles() const { return forks_.size() + 1; }

  size_t route(const Point& point) const {
    Branch branch = root_;
    while (!branch.is_pile) {
      const Fork& fork = forks_[branch.number];
      branch = fork.sides[fork.split.is_first(point) ? 0 : 1];
    }
    return branch.number;
  }

 private:
  struct Branch {
    bool is_pile;
    size_t number;
  };
  struct Fork {
    Split split;
    std::array<Branch, 2> sides;
  };

  Branch grow(Partitioner& partitioner, std::span<Point> points, size_t points_per_pile) {
    if (points.size() <= points_per_pile) return {true, next_pile_++};
    Fork fork{};
    const size_t first = partitioner.cut(points, SIZE_MAX, fork.split);
    fork.sides[0] = grow(partitioner, points.first(first), points_per_pile);
    fork.sides[1] = grow(partitioner, points.subspan(first), points_per_pile);
    forks_.push_back(fork);
    return {false, forks_.size() - 1};
  }

  Vector<Fork> forks_;
  Branch root_{};
  size_t next_pile_ = 0;
};

class TreeBuild {
 public:
  TreeBuild(const Index& index, Writer& writer, Tree tree, TempFiles& files, size_t memory_bytes,
            BuildProgress& progress)
      : index_(index),
        files_(files),
        memory_bytes_(memory_bytes),
        progress_(progress),
        loader_(index, writer, current_model(writer.meta(), tree), Measuring::kAllowed),
        regions_(index.host),
        nodes_(index.host) {}

  // Returns the root.
  PageRef run(Pile& pile) {
    total_rows_ = pile.rows();
    load(pile);
    if (nodes_.empty()) return loader_.load_root(std::move(regions_), 1);
    gather_regions();
    return loader_.load_root(std::move(nodes_), 2);
  }

 private:
  bool lacks_codes(const Pile& pile) const {
    return pile.code_bytes() != loader_.layout().code_bytes();
  }

  // Returns what the codes are kept in.
  ByteVector supply_codes(const Pile& pile, std::span<Row> rows) const {
    ByteVector codes(index_.host);
    if (!lacks_codes(pile)) return codes;
    codes.resize(rows.size() * loader_.layout().code_bytes(), kUninitialised);
    encode_rows(index_, loader_.sketch(), rows, codes.data());
    return codes;
  }

  Point point_of(const Row& row) const {
    return {loader_.sketch().position(row.code), row.tags, 0,
            static_cast<uint32_t>(scramble(row.id))};
  }

  void load(Pile& pile) {
    const size_t codes = lacks_codes(pile) ? loader_.layout().code_bytes() : 0;
    const uint64_t bytes = pile.bytes() + pile.rows() * (kRowOverhead + codes);
    const size_t room = memory_bytes_ * 3 / 4;
    if (bytes > room && pile.rows() > 2) {
      const size_t piles = bytes / std::min(room * 3 / 4, kIdealPileBytes) + 1;
      for (Owned<Pile>& part : divide(pile, piles)) {
        load(*part);
        part.reset();
      }
      return;
    }
    pile.read(SIZE_MAX, [&](std::span<Row> rows) {
      const ByteVector kept = supply_codes(pile, rows);
      progress_.report(BuildPhase::kLoading, loaded_rows_, total_rows_);
      loader_.load_regions(rows, regions_);
    });
    progress_.report(BuildPhase::kLoading, loaded_rows_ += pile.rows(), total_rows_);
    if (regions_.size() >= std::min(kMostLooseEntries, memory_bytes_ / 32 / sizeof(Entry))) {
      gather_regions();
    }
  }

  Router make_router(Pile& pile, size_t piles) const {
    PileSample sample(index_, pile, piles * kSampleRowsPerPile + 1024, memory_bytes_ / 3);
    const ByteVector kept = supply_codes(pile, sample.rows());
    Vector<Point> points(index_.host);
    for (const Row& row : sample.rows()) points.push_back(point_of(row));
    Partitioner partitioner(loader_.sketch().split_rule(), index_.filter_columns, index_.host);
    return {partitioner, span_of(points), piles, index_.host};
  }

  Vector<Owned<Pile>> divide(Pile& pile, size_t wanted) {
    const size_t buffers_bytes = memory_bytes_ / 4;
    const Router router =
        make_router(pile, std::min({wanted, kMostPiles, buffers_bytes / kLeastBufferBytes}));
    Vector<Owned<Pile>> parts(index_.host);
    while (parts.size() < router.piles()) {
      parts.push_back(make_owned<Pile>(index_.host, index_.host, files_,
                                       loader_.layout().tag_bytes(), loader_.layout().code_bytes(),
                                       std::min(kChunkBytes, buffers_bytes / router.piles())));
    }
    uint64_t done = 0;
    pile.read(std::min(4 * kChunkBytes, memory_bytes_ / 64), [&](std::span<Row> rows) {
      const ByteVector kept = supply_codes(pile, rows);
      for (const Row& row : rows) parts[router.route(point_of(row))]->add(row);
      if (lacks_codes(pile))
        progress_.report(BuildPhase::kCoding, done += rows.size(), total_rows_);
    });
    pile.clear();
    for (const Owned<Pile>& part : parts) part->set_aside();
    return parts;
  }

  void gather_regions() {
    const Vector<Entry> nodes = loader_.load_nodes(span_of(regions_), 1, nullptr);
    nodes_.insert(nodes_.end(), nodes.begin(), nodes.end());
    regions_.clear();
  }

  const Index& index_;
  TempFiles& files_;
  size_t memory_bytes_;
  BuildProgress& progress_;
  Loader loader_;
  Vector<Entry> regions_;  // not yet in a node
  Vector<Entry> nodes_;
  uint64_t total_rows_ = 0;
  uint64_t loaded_rows_ = 0;
};

Pile uncoded_pile(const Index& index, TempFiles& files) {
  return {index.host, files, index.filter_columns * sizeof(Tag), 0, kChunkBytes};
}

}  // namespace

Builder::Builder(const Index& index, TempFiles& files, size_t memory_bytes)
    : index_(index),
      files_(files),
      memory_bytes_(std::max(memory_bytes, kLeastMemoryBytes)),
      piles_{uncoded_pile(index, files), uncoded_pile(index, files)} {}

void Builder::add(const NewRow& row) {
  if (row.key) shape_ = index_.check_key(*row.key, shape_);
  piles_[tree_of(row)].add(Row::of(row));
}

void Builder::finish(BuildProgress& progress) {
  Writer writer(index_.store, index_.host);
  Meta& meta = writer.meta();
  if (shape_) {
    progress.report(BuildPhase::kTraining, 0, piles_[kKeyTree].rows());
    const ByteVector model = train(index_, piles_[kKeyTree], memory_bytes_);
    meta.model = write_value(writer, index_.store, span_of(model));
    meta.shape = *shape_;
    meta.trained_rows = piles_[kKeyTree].rows();
  }
  for (const Tree tree : kTrees) {
    if (piles_[tree].rows() == 0) continue;
    meta.roots[tree] =
        TreeBuild(index_, writer, tree, files_, memory_bytes_, progress).run(piles_[tree]);
  }
  writer.finish();
}

}  // namespace metricdb
