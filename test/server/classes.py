"""The operator classes under test. A line in CASES puts a class through every shared test."""

from dataclasses import dataclass

import pytest
from values import (
    HALF_MAX,
    Bits,
    Histograms,
    Points,
    Sets,
    Strings,
    Vectors,
    as_bit_string,
    as_bytea,
    as_integer,
)


@dataclass(frozen=True)
class Case:
    name: str
    operator_class: str
    type: str
    distance: str  # in SQL, between {v} and {q}
    source: object
    rows: int = 3000  # enough for several regions, unless distances are slow
    options: str = ""
    filtered: bool = False  # the index has a filter column
    setup: str = ""  # SQL that makes the class; it may run twice
    pgvector: bool = False

    def install(self, db):
        """Makes the class available, unless this PostgreSQL cannot have it."""
        if self.pgvector:
            if not db.rows("SELECT FROM pg_available_extensions WHERE name = 'vector'"):
                return False
            db.execute("CREATE EXTENSION IF NOT EXISTS metricdb_vector CASCADE")
        if self.setup:
            db.execute(self.setup)
        return True


def users_metric(name, type, body, arguments=""):
    return f"""
        CREATE OR REPLACE FUNCTION {name}(a {type}, b {type}) RETURNS float8
        LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE RETURN {body};
        SELECT metric_define('{name}_ops', '{name}({type}, {type})',
                             if_not_exists => true {arguments})"""


HAVERSINE = users_metric(
    "haversine",
    "point",
    """12742 * asin(least(1, sqrt(sind((a[1] - b[1]) / 2) ^ 2
                                  + cosd(a[1]) * cosd(b[1]) * sind((a[0] - b[0]) / 2) ^ 2)))""",
)
SQUARED = users_metric("squared", "point", "(a <-> b) ^ 2", ", relaxation => 2")
EDITS = users_metric("edits", "text", "metric_levenshtein(a, b)")

WORDS = Strings("etaoinshrdlué", 1, 12, 3)
DNA = Strings("ACGT", 130, 200, 12, extreme_length=9000)
HASHES = Bits(64, as_integer)
FLOATS = Vectors(24)
PGVECTORS = Vectors(24, brackets="[]")
HALVES = Vectors(24, brackets="[]", largest=HALF_MAX)

EDIT, HAMMING, JACCARD = "{v} <~~> {q}", "{v} <^> {q}", "{v} <&> {q}"
L2, COSINE, IP, L1 = "{v} <-> {q}", "{v} <=> {q}", "{v} <#> {q}", "{v} <+> {q}"
SUBSPACE = "{v} <-> metric_subspace({q}, ARRAY[1, 5, 9, 24])"
WEIGHTED = "{v} <-> metric_weighted({q}, '{{0, 1e-6, 9, 1000" + ", 0.5, 0" * 10 + "}}'::real[])"

# fmt: off
CASES = [
    Case("words", "text_levenshtein_ops", "text", EDIT, WORDS),
    Case("words_filtered", "text_levenshtein_ops", "varchar", EDIT, WORDS, filtered=True),
    Case("dna", "text_levenshtein_ops", "text", "metric_levenshtein({q}, {v})", DNA, rows=1200),
    Case("damerau", "text_damerau_ops", "text", "metric_damerau({v}, {q})", WORDS),
    Case("hashes", "int8_hamming_ops", "bigint", HAMMING, HASHES),
    Case("hashes32", "int4_hamming_ops", "integer", HAMMING, Bits(32, as_integer), filtered=True),
    Case("hashes16", "int2_hamming_ops", "smallint", HAMMING, Bits(16, as_integer)),
    Case("bits", "varbit_hamming_ops", "bit(77)", HAMMING, Bits(77, as_bit_string)),
    Case("bytes", "bytea_hamming_ops", "bytea", HAMMING, Bits(256, as_bytea)),
    Case("tanimoto", "varbit_jaccard_ops", "varbit", JACCARD, Bits(166, as_bit_string)),
    Case("number_sets", "array_jaccard_ops", "int[]", JACCARD, Sets("", "{-2147483648,0}")),
    Case("word_sets", "array_jaccard_ops", "text[]", JACCARD, Sets("w", '{""}'), rows=1500),

    Case("l2", "beyond_l2_ops", "real[]", L2, FLOATS),
    Case("l2_filtered", "beyond_l2_ops", "real[]", L2, FLOATS, filtered=True),
    Case("l2_line", "beyond_l2_float8_ops", "float8[]", "metric_l2({v}, {q})", Vectors(1)),
    Case("l2_grid", "beyond_l2_ops", "real[]", L2, Vectors(3, grid=True), options="splits = 2"),
    Case("l2_huge", "beyond_l2_float4_ops", "real[]", L2, Vectors(8, scale=1e35)),
    Case("l2_tiny", "beyond_l2_ops", "float8[]", L2, Vectors(8, scale=1e-41)),
    Case("l2_wide", "beyond_l2_ops", "real[]", L2, Vectors(2100), rows=120),
    Case("cosine", "beyond_cosine_ops", "real[]", COSINE, FLOATS),
    Case("ip", "beyond_ip_ops", "real[]", IP, FLOATS, options="splits = 4"),
    Case("l1", "beyond_l1_ops", "real[]", L1, FLOATS),
    Case("linf", "beyond_linf_ops", "real[]", "metric_linf({v}, {q})", FLOATS),
    Case("intersection", "beyond_intersection_ops", "real[]",
         "metric_intersection_distance({v}, {q})", Histograms(12)),
    Case("subspace", "beyond_subspace_ops", "real[]", SUBSPACE, FLOATS),
    Case("weighted", "beyond_subspace_ops", "real[]", WEIGHTED, FLOATS, options="splits = 1"),

    Case("user_haversine", "haversine_ops", "point", "haversine({v}, {q})", Points(),
         rows=1200, setup=HAVERSINE),
    Case("user_relaxed", "squared_ops", "point", "squared({v}, {q})", Points(),
         rows=1200, setup=SQUARED),
    Case("user_edits", "edits_ops", "text", "edits({v}, {q})", WORDS,
         rows=1200, setup=EDITS, options="pivots = 8"),

    Case("vector_l2", "vector_l2_ops", "vector(24)", L2, PGVECTORS, pgvector=True),
    Case("vector_cosine", "vector_cosine_ops", "vector", COSINE, PGVECTORS, pgvector=True,
         filtered=True),
    Case("vector_ip", "vector_ip_ops", "vector", IP, PGVECTORS, pgvector=True),
    Case("vector_l1", "vector_l1_ops", "vector", L1, PGVECTORS, pgvector=True),
    Case("halfvec_l2", "halfvec_l2_ops", "halfvec(24)", L2, HALVES, pgvector=True),
    Case("halfvec_cosine", "halfvec_cosine_ops", "halfvec", COSINE, HALVES, pgvector=True),
    Case("halfvec_ip", "halfvec_ip_ops", "halfvec", IP, HALVES, pgvector=True),
    Case("halfvec_l1", "halfvec_l1_ops", "halfvec", L1, HALVES, pgvector=True),
    Case("bit_hamming", "bit_hamming_ops", "bit(77)", "{v} <~> {q}", Bits(77, as_bit_string),
         pgvector=True),
    Case("bit_jaccard", "bit_jaccard_ops", "bit(77)", "{v} <%> {q}", Bits(77, as_bit_string),
         pgvector=True),
]
# fmt: on

CASE = {case.name: case for case in CASES}


def for_cases(*names):
    """Runs a test for each of the named cases, or for all."""
    cases = [CASE[name] for name in names] or CASES
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def available_cases(db):
    return [case for case in CASES if case.install(db)]
