"""Text files that another program wrote: the lines that stay keep their bytes, or the statement is refused."""

import gzip

import pytest

from harness.foreign import ALLOW_LOSS, DELETE, change, data_files, refusal

pytestmark = pytest.mark.by_version

long, all_only = pytest.mark.long, pytest.mark.all_only

CSV = "(id INT, zip INT, amount DOUBLE, s STRING) USING csv"
WITH_HEADER = f"{CSV} OPTIONS (header 'true', comment '#')"
JSON = "(id INT, zip INT, box STRUCT<at: TIMESTAMP>) USING json"
DELIMITED = "(id INT, zip INT, tags ARRAY<STRING>) ROW FORMAT DELIMITED FIELDS TERMINATED BY '\\t'"
OPEN_CSV = "(id STRING, s STRING) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'"
UPSERT = """MERGE INTO t USING (VALUES (1), (9)) u (id) ON t.id = u.id
    WHEN MATCHED THEN UPDATE SET s = ' new, ' WHEN NOT MATCHED THEN INSERT (id) VALUES (u.id)"""


def case(name, definition, file, sql, before, after, marks=all_only):
    return pytest.param(definition, file, sql, before, after, id=name, marks=marks)


def deletion(name, definition, file, lines, marks=all_only):
    """The second of `lines` goes."""
    return case(name, definition, file, DELETE, b"".join(lines), b"".join(lines[:1] + lines[2:]), marks)


@pytest.mark.parametrize(
    ("definition", "name", "sql", "before", "after"),
    [
        deletion(
            "csv",
            WITH_HEADER,
            "a.csv",
            [
                b'ID,"zip",amount,s\n',
                b"1,2,3,x\n",
                b'2,01234,12345678901234567.89, M\xfcller \n\n# note\n3,?,1e0,"",9\n',
            ],
            marks=(),
        ),
        deletion(
            "json",
            JSON,
            "a.jsonl.gz",
            [b'{"box": {"at": "2024-01-01T00:00:00.123456789Z", "x": 1}, "id": 0}\n', b'{"id":1}\n', b"{broken\n"],
            marks=long,
        ),
        deletion(
            "delimited", DELIMITED, "000000_0.gz", [b"0\t007\t\xff\x02b\tmore\n", b"1\t\\N\t\n", b"\n"], marks=long
        ),
        deletion("open_csv", OPEN_CSV, "a.csv", [b'2,"C:\\\\temp"\n', b"1,x\n"]),
        case("plain", "(s STRING) USING text", "a.log", "DELETE FROM t WHERE s = 'x'", b" a\r\nx\r\n", b" a\r\n"),
        case(
            "windows",
            WITH_HEADER,
            "a.csv",
            UPSERT,
            b"\xef\xbb\xbfid,zip,amount,s\r\n1,01234,1.50,x\r\n2,,,y",
            b'\xef\xbb\xbfid,zip,amount,s\r\n1,01234,1.50," new, "\r\n2,,,y\r\n9,,,\r\n',
            marks=long,
        ),
        case(
            "latin_1",
            f"{CSV} OPTIONS (encoding 'ISO-8859-1', sep ';')",
            "a.csv",
            "UPDATE t SET s = concat(s, 'é') WHERE s = 'ü'",
            b"1;01;;\xfc\n2;02;;\xe5\n",
            b"1;01;;\xfc\xe9\n2;02;;\xe5\n",
        ),
        case(
            "other_fields",
            DELIMITED,
            "a.tsv",
            "UPDATE t SET id = 5 WHERE id = 1",
            b"1\t007\t\xff\x02b\tmore\tyet\n2\n",
            b"5\t007\t\xff\x02b\tmore\tyet\n2\n",
        ),
        case(
            "escapes",
            "(id INT, a STRING, b STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\\\'",
            "a.txt",
            "UPDATE t SET b = concat(b, ',') WHERE b = 'c,d'",
            b"01,a\\\\,c\\,d\n02,x,y\n",
            b"01,a\\\\,c\\,d\\,\n02,x,y\n",
        ),
        case("header_is_no_row", WITH_HEADER, "a.csv", "DELETE FROM t WHERE id IS NULL", b"id\n?\n2\n", b"id\n2\n"),
    ],
)
def test_the_lines_that_stay_keep_their_bytes_and_the_file_its_ending(
    client, folder, definition, name, sql, before, after
):
    is_compressed = name.endswith(".gz")
    (folder / name).write_bytes(gzip.compress(before) if is_compressed else before)

    log = change(client, folder, definition, sql)

    [file] = data_files(folder)
    assert (gzip.decompress(file.read_bytes()) if is_compressed else file.read_bytes()) == after
    assert file.name.endswith(name[name.index(".") :])
    assert "warning" not in log


@all_only
def test_each_file_of_each_partition_keeps_its_header_and_a_new_one_gets_one(client, folder):
    for path, text in {
        "Day=a b/1.csv": "ID\n1\n02\n",
        "Day=a b/2.csv": "Id\n3\n04\n",
        "Day=c/1.csv": "id\n5\n",
    }.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    definition = "(id INT, Day STRING) USING csv OPTIONS (header 'true') PARTITIONED BY (Day)"

    change(client, folder, definition, "UPDATE t SET Day = 'd' WHERE id IN (1, 3, 5)")

    after = sorted((file.parent.name, file.read_text()) for file in data_files(folder))
    assert after[:2] == [("Day=a b", "ID\n02\n"), ("Day=a b", "Id\n04\n")]
    assert [(name, text[:3], sorted(text.split())) for name, text in after[2:]] == [("Day=d", "id\n", [*"135", "id"])]


@all_only
def test_a_value_that_only_the_tables_reader_knows_is_written_from_the_rows_and_the_log_says_so(client, folder):
    (folder / "a.tsv").write_text("1\t1\ta\x02b\n2\t2\tc\n")

    log = change(client, folder, DELIMITED, "DELETE FROM t WHERE array_contains(tags, 'b')")

    assert [file.read_text() for file in data_files(folder)] == ["2\t2\tc\n"]
    assert "written anew" in log


@pytest.mark.overwrite
@pytest.mark.parametrize(
    ("definition", "line", "words"),
    [
        pytest.param(CSV, b"2,01234,1,x", "a number with a leading zero in the column zip", marks=long),
        *(
            pytest.param(*it, marks=all_only)
            for it in [
                (CSV, b"2,1,12345678901234567.89,x", "more digits than its type holds in the column amount"),
                (CSV, b"2,1,1,M\xfcller", "bytes that are not valid in the table's encoding in the column s"),
                (CSV, b"2,1,1,x,,more", "a line with more fields"),
                (f"{CSV} OPTIONS (multiLine 'true')", b'2,n/a,1,"x\ny"', "a malformed value in the column zip"),
                (JSON, b'{"id":2,"box":{"at":null,"x":1}}', "a key that the table does not declare: box.x"),
                (JSON, b"{broken", "a malformed line"),
                (
                    "(id INT, at TIMESTAMP) USING csv",
                    b"2,2024-01-01 00:00:00.000000001",
                    "nanoseconds in the column at",
                ),
                (DELIMITED, b"2\t1.5\ta", "a malformed value in the column zip"),
            ]
        ),
    ],
)
def test_an_overwrite_refuses_a_line_that_holds_more_than_its_values(client, folder, definition, line, words):
    (folder / "a.txt").write_bytes((b'{"id":1}\n' if definition == JSON else b"1\n") + line + b"\n")

    assert f"a.txt has {words}" in refusal(client, folder, definition)


@all_only
@pytest.mark.overwrite
def test_an_overwrite_may_delete_a_malformed_line_and_keeps_the_compression(client, folder):
    (folder / "a.csv.gz").write_bytes(gzip.compress(b"1,?,1,x\n2,3,0.10000000000000001,y\n"))

    assert "written anew" in change(client, folder, CSV)

    assert [gzip.decompress(file.read_bytes()) for file in data_files(folder)] == [b"2,3,0.1,y\n"]


@all_only
def test_an_updated_json_line_may_not_lose_a_key_unless_the_session_accepts_that(client, folder):
    (folder / "a.json").write_text('{"id":1,"consent":true}\n{"id":2, "consent":true}\n')
    update = "UPDATE t SET zip = 5 WHERE id = 1"

    assert "does not declare: consent" in refusal(client, folder, JSON, update)
    client(ALLOW_LOSS)
    change(client, folder, sql=update)

    assert [file.read_text() for file in data_files(folder)] == ['{"id":1,"zip":5}\n{"id":2, "consent":true}\n']


@all_only
def test_an_updated_json_line_has_microseconds_only_if_it_needs_them(client, folder):
    line = '{{"id":{},"zip":{},"box":{{"at":"2024-01-01T00:00:00.{}Z"}}}}\n'.format
    (folder / "a.json").write_text(line(1, 0, "000001") + line(2, 0, "120"))
    client("SET TIME ZONE 'UTC'")

    change(client, folder, JSON, "UPDATE t SET zip = 5")

    assert [file.read_text() for file in data_files(folder)] == [line(1, 5, "000001") + line(2, 5, "120")]


@all_only
@pytest.mark.parametrize(
    ("value", "words"),
    [("'a\\nb'", "see s. The table's option multiLine"), ("'too long'", "assigned to s: it is too long")],
)
def test_a_value_that_cannot_be_stored_is_named(client, folder, value, words):
    (folder / "a.csv").write_text("1,x\n2,y\n")

    assert words in refusal(
        client, folder, "(id INT, s VARCHAR(3)) USING csv", f"UPDATE t SET s = {value} WHERE id = 1"
    )


@all_only
@pytest.mark.parametrize(
    ("definition", "lines", "sql", "words"),
    [
        (DELIMITED, "1\t1\n2\t007\ta\n", "DELETE FROM t WHERE tags IS NULL", "leading zero in the column zip"),
        (WITH_HEADER, "id\r1\r2,007\r", DELETE, "leading zero in the column zip"),
        (JSON, '{"id":1,"box":{"x":1}}\n', "UPDATE t SET box.at = NULL", "does not declare: box.x"),
        (
            CSV,
            "1,007,1,x\n",
            """MERGE INTO t USING (SELECT 1 AS id) u ON t.id = u.id
            WHEN MATCHED AND t.id = 2 THEN UPDATE SET zip = 5 WHEN MATCHED THEN UPDATE SET s = 'y'""",
            "leading zero in the column zip",
        ),
        ("(id INT, d DECIMAL(12, 2)) USING json", '{"id":1,"d":0.0001}\n', "UPDATE t SET id = 2", "more digits"),
    ],
    ids=["misread_condition", "lone_returns", "other_field_of_a_struct", "other_clause", "small_decimal"],
)
def test_what_a_statement_does_not_assign_is_not_lost_either(client, folder, definition, lines, sql, words):
    (folder / "a.txt").write_text(lines)

    assert words in refusal(client, folder, definition, sql)


@all_only
def test_a_large_json_decimal_is_no_loss(client, folder):
    (folder / "a.json").write_text('{"id":1,"d":12345678.50}\n')

    change(client, folder, "(id INT, d DECIMAL(12, 2)) USING json", "UPDATE t SET id = 2")

    assert [file.read_text() for file in data_files(folder)] == ['{"id":2,"d":12345678.50}\n']
