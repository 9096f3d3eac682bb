# What a commit that moves files must get right: names, folders and the rows of files that it does not read.
names_that_a_glob_would_misread:
  storage: [local, hdfs]
  files:
    "odd/a b%20#.json": "{\"id\":1}\n{\"id\":2}\n"
    "odd/{c,d}[e]*?.json": "{\"id\":3}\n{\"id\":4}\n"
    "odd/c[e]xy.json": "{\"id\":5}\n"
  setup: CREATE TABLE t (id INT) USING json LOCATION '{dir}/odd'
  run: DELETE FROM t WHERE id IN (1, 3)
  want: SELECT * FROM VALUES (2), (4), (5) AS v(id)
  auto: {want: "SELECT * FROM VALUES (2), (4), (5) AS v(id)", affected: 2}
name_that_load_would_change:
  files: {"dot/a.": "{\"id\":1}\n{\"id\":2}\n"}
  setup: CREATE TABLE t (id INT) USING json LOCATION '{dir}/dot'
  run: DELETE FROM t WHERE id = 1
  auto: {error: Rename the file}
  overwrite: {want: SELECT 2 AS id}
source_row_that_matches_in_a_file_that_stays:
  layouts: [parquet, hive_text_partitioned, hive_parquet_partitioned]
  run: >
    MERGE INTO t USING (SELECT * FROM VALUES (1), (4), (9) AS v(id)) u ON t.id = u.id
    WHEN MATCHED AND u.id = 1 THEN UPDATE SET n = 0 WHEN NOT MATCHED THEN INSERT (id, p) VALUES (u.id, 'a')
  auto: {affected: [2, 1, 0, 1]}
subquery_sees_the_files_that_stay:
  layouts: [partitioned, hive_text, hive_parquet_partitioned]
  run: UPDATE t SET n = (SELECT max(n) FROM t) WHERE id = (SELECT min(id) FROM t)
  auto: {affected: 1}
hive_column_qualified_by_schema:
  layouts: [hive_text]
  run: DELETE FROM t WHERE {db}.t.id = 1
  auto: {affected: 1}
star_over_a_hive_tables_columns:
  spark: 4
  layouts: [hive_text]
  run: DELETE FROM t WHERE hash(*) = hash(1, 10, 'one', 'a')
  auto: {want: SELECT * FROM t WHERE id > 1, affected: 1}
  overwrite: {want: SELECT * FROM t WHERE id > 1, affected: 1}
column_named_like_sparks_own:
  columns: id INT, _metadata INT, s STRING
  run: DELETE FROM t WHERE _metadata = 10
  auto: {want: SELECT * FROM t WHERE id > 1}
  overwrite: {want: SELECT * FROM t WHERE id > 1}
files_that_delta_lists:
  files: {lake/a.json: "{\"id\":1}\n", lake/_delta_log/0.json: "{}\n"}
  setup: CREATE TABLE t (id INT) USING json LOCATION '{dir}/lake'
  run: DELETE FROM t WHERE id = 1
  error: Delta Lake lists its files
partition_of_a_data_set_that_hudi_lists:
  files: {lake/day=1/a.json: "{\"id\":1}\n", lake/.hoodie/hoodie.properties: "a=b\n"}
  setup: CREATE TABLE t (id INT) USING json LOCATION '{dir}/lake/day=1'
  run: DELETE FROM t WHERE id = 1
  error: Hudi lists its files
data_folder_of_an_iceberg_table:
  files: {lake/data/a.json: "{\"id\":1}\n", lake/metadata/v1.metadata.json: "{}\n"}
  setup: CREATE TABLE t (id INT) USING json LOCATION '{dir}/lake/data'
  run: DELETE FROM t WHERE id = 1
  error: Iceberg lists its files
strict_assignment:
  layouts: [partitioned]
  prepare: SET spark.sql.storeAssignmentPolicy = STRICT
  run: DELETE FROM t WHERE id = 1
  auto: {affected: 1}
