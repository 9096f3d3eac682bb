"""Avro files, SequenceFiles and RCFiles that hold more than their table reads."""

import json
import struct

import pytest

from harness.foreign import DELETE, change, data_files, declare, only_file, refusal

extended = pytest.mark.extended

TEXT_RCFILE = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe' STORED AS rcfile"
MARKER = bytes(range(100, 116))


def avro_long(number):
    rest, data = number * 2, b""
    while rest > 127:
        rest, data = rest >> 7, data + bytes([rest & 127 | 128])
    return data + bytes([rest])


def avro_bytes(data):
    return avro_long(len(data)) + data


def write_avro(file, kind, values, metadata=None):
    """The fields `id`, from 1 on, and `v`, of that kind. The values are encoded already."""
    fields = [{"name": "id", "type": "int"}, {"name": "v", "type": kind}]
    pairs = {"avro.schema": json.dumps({"type": "record", "name": "r", "fields": fields})} | (metadata or {})
    header = avro_long(len(pairs)) + b"".join(avro_bytes(it.encode()) for pair in pairs.items() for it in pair)
    blocks = [avro_long(1) + avro_bytes(avro_long(id) + value) + MARKER for id, value in enumerate(values, 1)]
    file.write_bytes(b"Obj\x01" + header + b"\0" + MARKER + b"".join(blocks))


def write_sequence_file(file, lines, key=b""):
    def text(data):
        return bytes([len(data)]) + data

    header = b"SEQ\x06" + text(b"org.apache.hadoop.io.BytesWritable") + text(b"org.apache.hadoop.io.Text") + bytes(6)
    key = struct.pack(">i", len(key)) + key
    records = [struct.pack(">ii", len(key) + len(line) + 1, len(key)) + key + text(line) for line in lines]
    file.write_bytes(header + MARKER + b"".join(records))


def fill(client, folder, definition, rows):
    client(f"CREATE EXTERNAL TABLE loader {definition} LOCATION '{folder}'")
    client(f"INSERT INTO loader SELECT /*+ COALESCE(1) */ * FROM VALUES {rows}")


@pytest.mark.parametrize(
    ("method", "layout", "loss"),
    [
        ("auto", "STORED AS avro", "columns that the table does not declare: consent"),
        ("auto", "STORED AS sequencefile", "more fields than the table declares"),
        pytest.param("auto", "STORED AS rcfile", "2 columns, of which the table declares 1", marks=extended),
        pytest.param("overwrite", "STORED AS avro", "columns that the table does not declare: consent", marks=extended),
        pytest.param("overwrite", "STORED AS sequencefile", "more fields than the table declares", marks=extended),
    ],
)
def test_an_undeclared_field_is_refused_until_it_is_declared(client, folder, layout, loss):
    fill(client, folder, f"(id INT, consent STRING) {layout}", "(1, 'yes'), (2, 'no')")

    message = refusal(client, folder, f"(id INT) {layout}")

    assert f"{only_file(folder).name} has {loss}" in message
    assert message.index("ADD COLUMNS") < message.index("allow_lossy_rewrite")
    client("ALTER TABLE t ADD COLUMNS (consent STRING)")
    change(client, folder)
    assert client("SELECT * FROM t") == [(2, "no")]


@extended
@pytest.mark.parametrize("size", [1, 80 << 20], ids=["among_many", "too_large_to_hold"])
def test_every_avro_header_is_read(client, folder, size):
    record = {"type": "record", "name": "box", "fields": [{"name": "a", "type": "int"}]}
    for number in range(33):
        write_avro(folder / f"{number}.avro", record, [avro_long(1)] * 2)
    record["fields"].append({"name": "b", "type": "bytes"})
    write_avro(folder / "wide.avro", record, [avro_long(1) + avro_bytes(b"x" * size)] * 2)

    message = refusal(client, folder, "(id INT, v STRUCT<a: INT>) STORED AS avro")

    assert "wide.avro has columns that the table does not declare: v.b" in message


@extended
def test_hives_serde_reads_an_avro_field_only_in_the_case_that_it_has(client, folder):
    def with_schema(name):
        fields = [{"name": "id", "type": "int"}, {"name": name, "type": ["null", "int"], "default": None}]
        schema = json.dumps({"type": "record", "name": "r", "fields": fields})
        return f"STORED AS avro TBLPROPERTIES ('avro.schema.literal' = '{schema}')"

    write_avro(folder / "a.avro", "int", [avro_long(5)] * 2)

    assert "does not declare: v" in refusal(client, folder, "(id INT, V INT) STORED AS avro")
    client("DROP TABLE t")
    assert "spells otherwise: v" in refusal(client, folder, with_schema("V"))
    client("DROP TABLE t")
    change(client, folder, with_schema("v"))
    assert client("SELECT * FROM t") == [(2, 5)]


@extended
@pytest.mark.parametrize(
    ("unit", "metadata", "why"),
    [("micros", {}, "which are in microseconds"), ("millis", {"writer.time.zone": "Asia/Tokyo"}, "writer.time.zone")],
)
def test_avro_timestamps_that_would_be_read_otherwise_are_refused(client, folder, unit, metadata, why):
    write_avro(folder / "a.avro", {"type": "long", "logicalType": f"timestamp-{unit}"}, [avro_long(5)] * 2, metadata)

    assert why in refusal(client, folder, "(id INT, v TIMESTAMP) STORED AS avro")


@extended
@pytest.mark.parametrize(
    ("layout", "codec"),
    [("STORED AS avro", b"deflate"), ("STORED AS sequencefile", b"DefaultCodec"), (TEXT_RCFILE, b"DefaultCodec")],
)
def test_the_codec_stays_for_rewritten_and_inserted_rows(client, direct, folder, layout, codec):
    direct("SET hive.exec.compress.output = true")
    direct("SET mapreduce.output.fileoutputformat.compress.codec = org.apache.hadoop.io.compress.DefaultCodec")
    columns = "(id INT, price DECIMAL(9, 2), at TIMESTAMP, box STRUCT<sizes: ARRAY<DOUBLE>, ok: BOOLEAN>)"
    row = "1.50, TIMESTAMP '2024-01-01 00:00:00.12', named_struct('sizes', array(1e20, 2), 'ok', true)"
    fill(direct, folder, f"{columns} {layout}", f"(1, {row}), (2, {row})")
    declare(client, folder, f"{columns} {layout}")

    client(DELETE)
    client("MERGE INTO t USING (SELECT 3 id) u ON t.id = u.id WHEN NOT MATCHED THEN INSERT (id) VALUES (u.id)")

    assert [codec in file.read_bytes() for file in data_files(folder)] == [True, True]


@extended
@pytest.mark.parametrize(
    ("kind", "text"),
    [("INT", b"n/a"), ("ARRAY<INT>", b"1\x02x"), ("STRUCT<a: INT>", b"1\x022"), ("DECIMAL(3, 1)", b"1.25")],
)
def test_a_value_that_the_serde_does_not_read_whole_is_refused(client, folder, kind, text):
    write_sequence_file(folder / "000000_0", [b"1\x01\\N", b"2\x01" + text])

    message = refusal(client, folder, f"(id INT, v {kind}) STORED AS sequencefile")

    assert "000000_0 has a value in the column v that its declared type does not hold" in message
    assert client("SHOW TABLES") == [(client("SELECT current_schema()")[0][0], "t", False)]


@extended
def test_the_keys_of_a_sequence_file_are_data(client, folder):
    write_sequence_file(folder / "a.seq", [b"1", b"2"], key=b"customer")

    assert "a.seq has a key in each record" in refusal(client, folder, "(id INT) STORED AS sequencefile")
