#include "tree/build/build.h"

#include "base/random.h"
#include "tree/build/router.h"
#include "tree/cluster/loader.h"
#include "tree/page/row_batch.h"

namespace metricdb {
namespace {

// With less, a few of the largest keys would not fit.
constexpr size_t kLeastMemoryBytes = 4 * kMaxKeyBytes;
constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kLeastBufferBytes = size_t{16} << 10;
// Spools much larger than this are slower to partition, for they do not fit the processor's cache.
constexpr size_t kIdealSpoolBytes = size_t{48} << 20;
constexpr size_t kMostJoinedRows = size_t{1} << 16;
constexpr size_t kMostSpools = 256;
constexpr size_t kSpoolsPerMember = 4;
// What a row takes in memory besides its bytes in the spool: itself, its point, and its scores and
// moves.
constexpr size_t kRowOverhead = sizeof(Row) + sizeof(Point) + 5 * sizeof(uint64_t);
// Regions' entries are put into nodes when there are this many.
constexpr size_t kMostLooseEntries = 4096;

// Random rows of a spool, in its format: `count` of them, or as many as fit, but at least `least`.
ByteVector sample_spool(Spool& spool, size_t count, size_t max_bytes, size_t least, Host& host) {
  ByteVector sample(host);
  if (spool.rows() == 0) return sample;
  const size_t row_bytes = spool.bytes() / spool.rows() + 1;
  uint64_t left = spool.rows();
  uint64_t wanted =
      std::min(left, std::max(least, std::min(count, max_bytes / (row_bytes + kRowOverhead))));
  sample.reserve(wanted * row_bytes * 9 / 8);
  size_t taken = 0;
  Random random(left);
  spool.read(kChunkBytes, [&](std::span<Row> rows) {
    for (const Row& row : rows) {
      if (random.below(left--) >= wanted) continue;
      --wanted;
      if (taken++ < least || sample.size() + row.place.bytes <= max_bytes)
        spool.format().append(sample, row);
    }
  });
  return sample;
}

// What a member has spooled.
struct Holding {
  std::array<uint64_t, 2> rows;  // by Tree
  std::array<uint64_t, 2> bytes;
  std::optional<uint32_t> shape;
};

// This member's part of `whole`, by its part of the rows.
size_t share_of(size_t whole, const Spool& spool, uint64_t total_rows) {
  return std::ceil(static_cast<double>(whole) * static_cast<double>(spool.rows()) /
                   static_cast<double>(total_rows));
}

// The leader trains on everyone's samples. Returns the model.
PageRef train(const Index& index, Team& team, Writer& writer, Spool& spool, uint64_t total_rows,
              size_t memory_bytes) {
  team.advance(BuildPhase::kTraining, 0, total_rows);
  // The others' memory is idle meanwhile. A sample is held twice while it is exchanged.
  const size_t half = memory_bytes * team.size() / 2;
  const size_t sample_bytes = half * 3 / 4;
  Vector<ByteVector> samples = team.exchange(
      span_of(sample_spool(spool, share_of(index.family.sample_rows(), spool, total_rows),
                           share_of(sample_bytes, spool, total_rows), 1, index.host)),
      Audience::kLeader);
  PageRef model;
  if (team.rank() == 0) {
    Vector<Row> rows(index.host);
    for (const ByteVector& sample : samples) spool.format().parse(span_of(sample), rows);
    Vector<Bytes> keys(index.host);
    for (const Row& row : rows) keys.push_back(row.key_bytes());
    Random random(total_rows);
    shuffle(span_of(keys), random);
    const ByteVector bytes = index.family.train({span_of(keys), total_rows, half, index.options},
                                                index.metric, index.host);
    model = write_value(writer, index.store, span_of(bytes));
  }
  samples.clear();
  return gather<PageRef>(team, {&model, 1}, index.host)[0];
}

class TreeBuild {
 public:
  TreeBuild(const Index& index, Team& team, Writer& writer, Tree tree, const Holding& total,
            size_t memory_bytes)
      : index_(index),
        team_(team),
        total_rows_(total.rows[tree]),
        total_bytes_(total.bytes[tree]),
        all_rows_(total.rows[kKeyTree] + total.rows[kNullTree]),
        memory_bytes_(memory_bytes),
        loader_(index, writer, current_model(writer.meta(), tree), Measuring::kAllowed),
        coded_{loader_.layout().tag_bytes(), loader_.layout().code_bytes()},
        regions_(index.host),
        nodes_(index.host) {}

  // Returns the root, to the leader.
  PageRef run(Spool& spool) {
    if (team_.size() == 1) {
      load(spool);
    } else {
      load_together(spool);
    }
    nodes_ = gather<Entry>(team_, span_of(nodes_), index_.host);
    regions_ = gather<Entry>(team_, span_of(regions_), index_.host);
    if (team_.rank() != 0) return {};
    if (nodes_.empty()) return loader_.load_root(std::move(regions_), 1);
    put_regions_into_nodes();
    return loader_.load_root(std::move(nodes_), 2);
  }

 private:
  bool lacks_codes(const Spool& spool) const {
    return spool.format().code_bytes != coded_.code_bytes;
  }

  // Returns what the codes are kept in.
  ByteVector supply_codes(const Spool& spool, std::span<Row> rows) const {
    ByteVector codes(index_.host);
    if (!lacks_codes(spool)) return codes;
    codes.resize(rows.size() * coded_.code_bytes, kUninitialised);
    encode_rows(index_, loader_.sketch(), rows, codes.data());
    return codes;
  }

  Point point_of(const Row& row) const {
    return {loader_.sketch().position(row.code), row.tags, 0,
            static_cast<uint32_t>(scramble(row.id))};
  }

  // Into how many spools rows like those of `spool` have to be divided; 1 if they fit in memory.
  size_t spools_for(const Spool& spool, uint64_t rows, uint64_t bytes) const {
    const uint64_t needed =
        bytes + rows * (kRowOverhead + (lacks_codes(spool) ? coded_.code_bytes : 0));
    const size_t room = memory_bytes_ * 3 / 4;
    if (needed <= room || rows <= 2) return 1;
    return std::min({needed / std::min(room * 3 / 4, kIdealSpoolBytes) + 1, kMostSpools,
                     buffer_bytes() / kLeastBufferBytes / 2});
  }

  size_t buffer_bytes() const { return memory_bytes_ / 4; }
  static size_t sample_rows_for(size_t spools) { return 256 * spools + 4096; }

  void load(Spool& spool) {
    const size_t spools = spools_for(spool, spool.rows(), spool.bytes());
    if (spools > 1) {
      const Router router = make_router(
          span_of(coded_sample(spool, sample_rows_for(spools), memory_bytes_ / 4)), spools);
      load_spools(span_of(divide(spool, router)), 1);
      return;
    }
    spool.read(SIZE_MAX, [&](std::span<Row> rows) {
      const ByteVector kept = supply_codes(spool, rows);
      team_.advance(BuildPhase::kLoading, 0, all_rows_);
      loader_.load_regions(rows, regions_);
      team_.advance(BuildPhase::kLoading, rows.size(), all_rows_);
    });
    if (regions_.size() >= std::min(kMostLooseEntries, memory_bytes_ / 32 / sizeof(Entry))) {
      put_regions_into_nodes();
    }
  }

  // Each spool is in so many consecutive `parts`. Small neighbours are loaded as one, since rows
  // are clustered better if they can cross the borders between them.
  void load_spools(std::span<const Spool::Receipt> receipts, size_t parts) {
    Spool spool(index_.host, team_, coded_, 0);
    for (; !receipts.empty(); receipts = receipts.subspan(parts)) {
      uint64_t rows = spool.rows();
      uint64_t bytes = spool.bytes();
      for (const Spool::Receipt receipt : receipts.first(parts)) {
        rows += receipt.rows;
        bytes += receipt.bytes;
      }
      if (rows > kMostJoinedRows || spools_for(spool, rows, bytes) > 1) {
        load(spool);
        spool.clear();
      }
      for (const Spool::Receipt receipt : receipts.first(parts)) spool.take_over(receipt);
    }
    load(spool);
  }

  // All members make the same cuts from the same sample, and then share out the spools.
  void load_together(Spool& own) {
    const size_t spools =
        std::max(spools_for(own, total_rows_, total_bytes_), kSpoolsPerMember * team_.size());
    const ByteVector sample = coded_sample(own, share_of(sample_rows_for(spools), own, total_rows_),
                                           share_of(memory_bytes_ / 4, own, total_rows_));
    const Router router =
        make_router(span_of(gather<uint8_t>(team_, span_of(sample), index_.host)), spools);
    const auto receipts = gather<Spool::Receipt>(team_, span_of(divide(own, router)), index_.host);

    // A member takes a run of neighbouring spools, so that its nodes are compact too.
    Vector<Spool::Receipt> taken(index_.host);
    uint64_t rows_before = 0;
    for (size_t spool = 0; spool < router.spools(); ++spool) {
      uint64_t rows = 0;
      for (size_t member = 0; member < team_.size(); ++member)
        rows += receipts[member * router.spools() + spool].rows;
      const size_t taker = (rows_before + rows / 2) * team_.size() / total_rows_;
      for (size_t member = 0; member < team_.size() && taker == team_.rank(); ++member)
        taken.push_back(receipts[member * router.spools() + spool]);
      rows_before += rows;
    }
    load_spools(span_of(taken), team_.size());
  }

  // Rows with their codes and without their keys.
  ByteVector coded_sample(Spool& spool, size_t count, size_t max_bytes) const {
    const ByteVector sample = sample_spool(spool, count, max_bytes, 2, index_.host);
    Vector<Row> rows(index_.host);
    spool.format().parse(span_of(sample), rows);
    const ByteVector kept = supply_codes(spool, span_of(rows));
    ByteVector coded(index_.host);
    for (Row& row : rows) {
      row.place.bytes = 0;
      coded_.append(coded, row);
    }
    return coded;
  }

  Router make_router(Bytes sample, size_t spools) const {
    Vector<Row> rows(index_.host);
    coded_.parse(sample, rows);
    Vector<Point> points(index_.host);
    for (const Row& row : rows) points.push_back(point_of(row));
    Partitioner partitioner(loader_.sketch().split_rule(), index_.filter_columns, index_.host);
    return {partitioner, span_of(points), spools, index_.host};
  }

  Vector<Spool::Receipt> divide(Spool& spool, const Router& router) {
    Vector<Spool> parts(index_.host);
    parts.reserve(router.spools());
    while (parts.size() < router.spools()) {
      parts.emplace_back(index_.host, team_, coded_,
                         std::min(kChunkBytes, buffer_bytes() / router.spools()));
    }
    spool.read(std::min(4 * kChunkBytes, memory_bytes_ / 64), [&](std::span<Row> rows) {
      const ByteVector kept = supply_codes(spool, rows);
      for (const Row& row : rows) parts[router.route(point_of(row))].add(row);
      if (lacks_codes(spool)) team_.advance(BuildPhase::kCoding, rows.size(), all_rows_);
    });
    spool.clear();
    Vector<Spool::Receipt> receipts(index_.host);
    for (Spool& part : parts) receipts.push_back(part.hand_over());
    return receipts;
  }

  void put_regions_into_nodes() {
    const Vector<Entry> nodes = loader_.load_nodes(span_of(regions_), 1, nullptr);
    nodes_.insert(nodes_.end(), nodes.begin(), nodes.end());
    regions_.clear();
  }

  const Index& index_;
  Team& team_;
  uint64_t total_rows_;
  uint64_t total_bytes_;
  uint64_t all_rows_;  // of both trees
  size_t memory_bytes_;
  Loader loader_;
  Spool::Format coded_;
  Vector<Entry> regions_;  // not yet in a node
  Vector<Entry> nodes_;
};

void check_options(const Index& index) {
  const auto refuse = [](const std::string& option, const char* use) {
    throw Error(ErrorKind::kInvalidArgument,
                "option \"" + option + "\" does not apply to this operator class", use);
  };
  if (index.options.pivots != 0 && !index.family.takes_pivots())
    refuse("pivots", "It is for text and for your own metrics.");
  if (index.options.splits != 0 && !index.family.takes_splits())
    refuse("splits", "It is for vectors.");
}

Spool uncoded_spool(const Index& index, Team& team) {
  return {index.host, team, {index.filter_columns * sizeof(Tag), 0}, kChunkBytes};
}

}  // namespace

Builder::Builder(const Index& index, Team& team, size_t memory_bytes)
    : index_(index),
      team_(team),
      memory_bytes_(std::max(memory_bytes, kLeastMemoryBytes)),
      spools_{uncoded_spool(index, team), uncoded_spool(index, team)} {
  check_options(index);
}

void Builder::add(const NewRow& row) {
  if (row.key) shape_ = index_.check_key(*row.key, shape_);
  spools_[tree_of(row)].add(Row::of(row));
}

void Builder::finish() {
  const Holding own{
      {spools_[0].rows(), spools_[1].rows()}, {spools_[0].bytes(), spools_[1].bytes()}, shape_};
  Holding total{};
  for (const Holding& member : gather<Holding>(team_, {&own, 1}, index_.host)) {
    for (const Tree tree : kTrees) {
      total.rows[tree] += member.rows[tree];
      total.bytes[tree] += member.bytes[tree];
    }
    if (member.shape) total.shape = index_.check_shape(*member.shape, total.shape);
  }

  Writer writer(index_.store, index_.host, &team_);
  Meta& meta = writer.meta();
  if (total.shape) {
    meta.shape = *total.shape;
    meta.trained_rows = total.rows[kKeyTree];
    meta.model = train(index_, team_, writer, spools_[kKeyTree], meta.trained_rows, memory_bytes_);
  }
  for (const Tree tree : kTrees) {
    if (total.rows[tree] == 0) continue;
    meta.roots[tree] =
        TreeBuild(index_, team_, writer, tree, total, memory_bytes_).run(spools_[tree]);
  }
  if (team_.rank() != 0) return;
  meta.last_stamp = meta.page_count = team_.take_blocks(0);
  writer.save_meta();
}

}  // namespace metricdb
