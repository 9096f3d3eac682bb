nested_values_go_by_name_and_convert:
  columns: 'id INT, a STRUCT<x: INT, y: DATE>, l ARRAY<SMALLINT>, m MAP<STRING, INT>'
  values: (1, NULL, NULL, NULL, 'a'), (2, NULL, array(1S), NULL, 'a')
  run: UPDATE t SET a = named_struct('Y', '2024-01-02', 'x', 3L), l = array(1, NULL), m = map('k', 4L) WHERE id = 1
  oracle: UPDATE t SET a = named_struct('x', 3, 'y', DATE'2024-01-02'), l = array(1S, NULL), m = map('k', 4) WHERE id = 1
  affected: 1
overflow_inside_an_array:
  columns: id INT, l ARRAY<TINYINT>
  values: (1, NULL, 'a')
  run: UPDATE t SET l = array(1, 300)
  error: "'300' cannot be assigned to l"
type_that_no_cast_reaches: {run: UPDATE t SET n = current_date() WHERE id = 99, error: cannot cast}
aggregate_as_a_value: {run: "MERGE INTO t USING src ON false WHEN NOT MATCHED THEN INSERT (id) VALUES (max(id))", error: max}
only_the_sign_of_zero_changes:
  columns: id INT, d DOUBLE
  values: (1, 0D, 'a')
  run: UPDATE t SET d = double('-0.0')
  check: SELECT string(d) AS d FROM t
  want: SELECT '-0.0' AS d
wide_struct:
  setup:
    - >-
      CREATE TABLE t USING parquet AS SELECT id, struct(id, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
      16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27) AS w FROM range(2)
  run: UPDATE t SET w.col28 = 0 WHERE id = 1
  check: SELECT id, w.col27, w.col28 FROM t
  want: SELECT * FROM VALUES (0, 26, 27), (1, 26, 0) AS v(id, col27, col28)
empty_string_as_a_partition_value: {layouts: [partitioned], run: "UPDATE t SET p = '' WHERE id = 1", error: stored as NULL}
random_partition_value:
  layouts: [hive_text_partitioned]
  run: UPDATE t SET p = IF(rand() < 0.5, 'b', substr(uuid(), 1, 2)), s = uuid() WHERE id IN (1, 2, 4)
  check: SELECT id, n, length(s) = 36 AS new FROM t
  want: SELECT id, n, id IN (1, 2, 4) AS new FROM t
  affected: 3
one_clock_for_the_whole_statement:
  layouts: [json]
  columns: id INT, a BIGINT, b BIGINT
  values: (1, 0, 1, 'a')
  run: >-
    MERGE INTO t USING (SELECT unix_micros(now()) AS k) x ON k = unix_micros(current_timestamp)
    WHEN MATCHED THEN UPDATE SET a = k, b = unix_micros(current_timestamp())
  check: SELECT a = b AS same FROM t
  want: SELECT true AS same
null_partition_of_a_text_table:
  layouts: [hive_text_partitioned]
  values: (1,1,'x',NULL), (2,2,'x',NULL), (3,3,'x','a'), (4,4,'x','a')
  run: DELETE FROM t WHERE p IS NULL AND id = 1 OR t.p <> 'a' OR id = 3
  want: SELECT * FROM t WHERE id IN (2, 4)
  affected: 2
serde_properties_reach_the_stage:
  setup:
    - CREATE TABLE t (id INT, s STRING) STORED AS textfile TBLPROPERTIES ('serialization.null.format' = 'none')
    - INSERT INTO t VALUES (1, 'x'), (2, '\\N'), (3, NULL)
  run: DELETE FROM t WHERE id = 1
  want: SELECT * FROM t WHERE id > 1
hidden_folder_with_data:
  files: {data/a.json: "{\"id\":1}\n{\"id\":2}\n", data/_backup/b.json: "{\"id\":7}\n"}
  setup: CREATE TABLE t (id INT) USING json LOCATION '{dir}/data'
  run: DELETE FROM t WHERE id = 1
  error: _backup
  check: SELECT id FROM t UNION ALL SELECT id FROM json.`{dir}/data/_backup`
  auto: {want: "SELECT * FROM VALUES (2L), (7L) AS v(id)"}
unregistered_partition_folder:
  files: {data/p=a/a.json: "{\"id\":1}\n", data/p=b/b.json: "{\"id\":7}\n"}
  setup: ["CREATE TABLE t (id INT, p STRING) USING json PARTITIONED BY (p) LOCATION '{dir}/data'", ALTER TABLE t ADD PARTITION (p = 'a')]
  run: UPDATE t SET p = 'b'
  error: p=b
table_at_its_schemas_folder:
  setup:
    - CREATE TABLE t (id INT) USING parquet LOCATION '${spark.sql.warehouse.dir}/{db}.db'
    - INSERT INTO t VALUES (1), (2)
  run: DELETE FROM t WHERE id = 1
  error: overlaps
identifier_clause: {run: "DELETE FROM IDENTIFIER('{db}' || '.t') WHERE id = 1", oracle: DELETE FROM t WHERE id = 1, affected: 1}
update_from:
  run: UPDATE t SET n = x.n, p = x.p FROM src x WHERE t.id = x.id AND x.id > 2
  oracle: MERGE INTO t USING src x ON t.id = x.id AND x.id > 2 WHEN MATCHED THEN UPDATE SET n = x.n, p = x.p
  affected: 1
delete_using:
  setup: [CREATE TABLE t USING parquet AS SELECT id FROM range(3), CREATE TABLE u USING parquet AS SELECT 1L AS id FROM range(2)]
  run: DELETE FROM t USING {db}.u WHERE {db}.t.id = {db}.u.id
  want: SELECT * FROM t WHERE id <> 1
  affected: 1
source_with_untyped_nulls_and_an_ancient_date:
  layouts: [orc]
  columns: id INT, d DATE
  values: (1, NULL, 'a')
  run: MERGE INTO t USING (VALUES (1, DATE'0001-01-01', NULL)) x (id, d, p) ON t.id = x.id WHEN MATCHED THEN UPDATE SET *
  want: SELECT 1 AS id, DATE'0001-01-01' AS d, string(NULL) AS p
  affected: [1, 1, 0, 0]
condition_runs_only_on_its_clauses_rows:
  prepare: SET spark.sql.ansi.enabled=true
  run: MERGE INTO t USING src ON t.id = src.id WHEN MATCHED AND 10 DIV (t.id - 1) > 5 THEN DELETE
  want: SELECT * FROM t WHERE id <> 2
  affected: [1, 0, 1, 0]
orc_timestamps_a_microsecond_apart:
  layouts: [orc]
  columns: id INT, at TIMESTAMP
  values: (1, TIMESTAMP'2024-01-15 12:00:00', 'a')
  run: DELETE FROM t WHERE at NOT IN (TIMESTAMP'1999-12-31 23:59:59', TIMESTAMP'2024-01-15 12:00:00.000001')
  affected: 1
variant_keeps_its_types_beside_other_values:
  spark: 4
  setup:
    - CREATE TABLE t (id INT, v VARIANT, s STRUCT<v:VARIANT>, a ARRAY<VARIANT>, m MAP<INT, VARIANT>) USING parquet
    - CREATE TEMPORARY VIEW parsed AS SELECT id, parse_json(j) AS v FROM VALUES (1, '{"n":1}'), (2, '{"n":1.5}'), (3, '{"n":2}') AS j(id, j)
    - INSERT INTO t SELECT id, v, struct(v), array(v), map(1, v) FROM parsed WHERE id = 1
    - INSERT INTO t SELECT id, v, struct(v), array(v), map(1, v) FROM parsed WHERE id = 2
    - INSERT INTO t SELECT id, v, struct(v), array(v), map(1, v) FROM parsed WHERE id = 3
  prepare: SET spark.sql.files.minPartitionNum=1
  run: DELETE FROM t WHERE id = 3
  check: SELECT id, transform(array(v, s.v, a[0], m[1]), x -> schema_of_variant(x)) AS types FROM t
  want: SELECT id, array_repeat(schema_of_variant(v), 4) AS types FROM parsed WHERE id < 3
variant_only_in_the_source_keeps_its_types:
  spark: 4
  run: >-
    MERGE INTO t USING (SELECT /*+ COALESCE(1) */ id, parse_json(j) AS v FROM VALUES (1, '{"n":1}'), (2, '{"n":1.5}') AS j(id, j)) x
    ON t.id = x.id WHEN MATCHED THEN UPDATE SET s = schema_of_variant(x.v)
variant_null_is_assigned_as_null:
  spark: 4
  run: UPDATE t SET n = parse_json(if(id = 1, 'null', '7')) WHERE id < 3
  want: SELECT id, CASE id WHEN 1 THEN NULL WHEN 2 THEN 7 ELSE n END AS n, s, p FROM t
variant_element_that_does_not_fit:
  spark: 4
  setup: [CREATE TABLE t (a ARRAY<INT>) USING parquet, INSERT INTO t VALUES (NULL)]
  prepare: SET spark.sql.ansi.enabled=false
  run: UPDATE t SET a = parse_json('[1, "two"]')
  error: two
