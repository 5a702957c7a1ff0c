"""Files of requests, in each form that users have them."""

import base64
import csv
import gzip
import io
import json
import re
import shutil
import zipfile
from functools import cache

import numpy as np
import pytest

from support.models import intake_of
from testbed.models import exported
from testbed.records import classify_log, framed, predict_log
from tfxla import TfxlaError
from tfxla.model import limits
from tfxla.model.folder import WARM_UP_FILE
from tfxla.model.schema import Example, TensorProto
from tfxla.samples import records
from tfxla.samples.examples import fields_of, serialised
from tfxla.samples.given import given_samples

ROWS = [
    {"city": "NA", "visits": 3, "price": 1024.25},
    {"city": "São Paulo, SP", "visits": 0, "price": 0},
    {"city": "007", "visits": 2**53 + 1, "price": -0.5},
]
COLUMNS = {name: [[row[name]] for row in ROWS] for name in ROWS[0]}
LISTED = [{name: [value] for name, value in row.items()} for row in ROWS]
HEADER = "city,visits,price\n"


@cache
def intake(name, signature="serving_default"):
    return intake_of(exported(name).folder, signature)


def given(path, name="by_columns", signature="serving_default", rows=32):
    return given_samples([path], path.parent, [intake(name, signature)], rows)


def calls(*arguments, **options):
    (samples,) = given(*arguments, **options).samples.values()
    return [sample.inputs for sample in samples]


def written(folder, name, content):
    content = content if isinstance(content, bytes | str) else json.dumps(content)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def table(delimiter=",", number=str, **options):
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, **options)
    writer.writerows([ROWS[0], *([it["city"], it["visits"], number(it["price"])] for it in ROWS)])
    return text.getvalue()


def example(row):
    types = {"city": object, "visits": np.int64, "price": np.float32}
    encoded = {**row, "city": row["city"].encode()}
    return serialised({name: np.array([value], types[name]) for name, value in encoded.items()})


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


FORMS = {
    "rows.json": {"signature_name": "serving_default", "instances": LISTED},
    "scalars.json": json.dumps({"instances": ROWS}, indent=2, ensure_ascii=False),
    "columns.json": {"inputs": COLUMNS},
    "flat.json": {"inputs": {name: [row[name] for row in ROWS] for name in COLUMNS}},
    "b64.json": {"instances": [{**row, "city": b64(row["city"].encode())} for row in ROWS]},
    "classify.json": {"examples": ROWS},
    "list.json": ROWS,
    "bom.JSON": "\ufeff" + json.dumps(ROWS),
    "rows.jsonl": "\r\n".join(map(json.dumps, ROWS)) + "\r\n\r\n",
    "rows.jsonl.gz": gzip.compress("\n".join(map(json.dumps, ROWS)).encode()),
    "plain.csv": table(),
    "excel.csv": "\ufeff" + table(quoting=csv.QUOTE_ALL) + ",,\r\n,,\r\n",
    "german.csv": table(";", lambda number: str(number).replace(".", ",")),
    "headings.csv": table().replace("city,visits", "City,VISITS"),
    "stated.csv": "sep=|\n" + table("|"),
    "typed.csv": "\ncity, visits, price\nNA, 3.0, 1.02425E3\n"
    '"São Paulo, SP", 0, 0\n007, 9007199254740993, -.5',
    "old_mac.tsv": table("\t", lineterminator="\r"),
    "part-00000": framed(map(example, ROWS)),
    "zipped.tfrecord": gzip.compress(framed(map(example, ROWS))),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_call(name, tmp_path):
    (call,) = calls(path := written(tmp_path, name, FORMS[name]))
    assert {name: str(it.dtype) for name, it in call.items()} == {
        "city": "object",
        "price": "float32",
        "visits": "int64",
    }
    assert {name: it.tolist() for name, it in call.items()} == {
        **COLUMNS,
        "city": [[row["city"].encode()] for row in ROWS],
    }
    (call,) = calls(path, "by_examples")
    assert call["examples"].tolist() == list(map(example, ROWS))


def test_examples_can_be_given_whole(tmp_path):
    whole = list(map(example, ROWS))
    assert whole[1].endswith(b"\0")
    for name, content in [
        ("rows.json", {"instances": list(map(b64, whole))}),
        ("columns.json", {"inputs": {"examples": list(map(b64, whole))}}),
    ]:
        assert (
            calls(written(tmp_path, name, content), "by_examples")[0]["examples"].tolist() == whole
        )
    shared, own = serialised({"visits": np.int64([4])}), serialised({"price": np.float32([2])})
    path = written(tmp_path, "warmup", framed([classify_log([own], shared)]))
    (merged,) = calls(path, "by_examples")[0]["examples"]
    assert fields_of(Example.FromString(merged)) == {"visits": [4], "price": [2]}


def test_features_may_be_lists_or_absent(tmp_path):
    text = 'pair,age,tags,steps\n"[1, 2]",,"[""a"", ""b""]",7\n"[3, 4]",5,a,\n'
    (call,) = calls(written(tmp_path, "x.csv", text), "every_table", "parse")
    assert [fields_of(Example.FromString(it)) for it in call["examples"]] == [
        {"pair": [1, 2], "tags": [b"a", b"b"], "steps": [7]},
        {"pair": [3, 4], "age": [5], "tags": [b"a"]},
    ]


def test_the_files_that_tensorflow_wrote_agree():
    for name in ("by_columns", "by_examples"):
        folder = exported(name).folder
        found = [
            calls(path, name) for path in (folder / WARM_UP_FILE, *folder.parent.glob("requests.*"))
        ]
        listed = [{key: it.tolist() for key, it in call.items()} for (call,) in found]
        assert listed == [listed[0]] * 4


def test_rows_share_a_call_as_far_as_shapes_allow(tmp_path):
    def sizes(*arguments, **options):
        return [next(iter(call.values())).shape for call in calls(*arguments, **options)]

    path = written(tmp_path, "x.jsonl", "[1, 2, 3, 4]\n" * 5)
    assert sizes(path, "plain", rows=4) == [(4, 4), (1, 4)]
    assert sizes(path, "plain", "fixed") == [(2, 4), (2, 4)]
    path = written(tmp_path, "x.jsonl", '["a"]\n["b"]\n["c", "d"]\n{"instances": [["e"]]}')
    assert sizes(path, "every_type", "words") == [(1, 1), (2, 1), (1, 2)]


def test_further_columns_are_left_out_and_an_empty_float_is_nan(tmp_path):
    found = given(written(tmp_path, "x.csv", ",city,visits,price,label\n0,,1,,yes\n"))
    ((sample,),) = found.samples.values()
    assert (sample.inputs["city"].item(), np.isnan(sample.inputs["price"]).all()) == (b"", True)
    assert "does not take label" in found.warnings[0]


def workbook():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    return data.getvalue()


def second(**changes):
    return {"instances": [ROWS[0], {**ROWS[1], **changes}]}


HUGE = TensorProto(dtype=1, tensor_shape={"dim": [{"size": 1 << 40}]}).SerializeToString()
WRONG = [
    ("x.csv", HEADER + "a,1,2\nb,many,2\n", "row 3 of x.csv, visits holds 'many'"),
    ("x.csv", HEADER + "a,1.5,2\n", "row 2 of x.csv, visits holds 1.5"),
    ("x.csv", HEADER + "a,,2\n", "row 2 of x.csv, visits is empty"),
    ("x.csv", HEADER + "a,1.23457E+11,2\n", "visits is 1.23457E+11, which a spreadsheet may"),
    ("x.csv", HEADER + 'a,1,"1,250"\n', "price is 1,250, which may have a separator"),
    ("x.csv", "city;visits;price\na;1;1.250\nb;1;0,5\n", "price is 1.250, which may have"),
    ("x.csv", "city;visits;price\na;1.000;2\n", "visits is 1.000, which may have"),
    ("x.csv", HEADER + "a,b,1,2\n", "4 cells in row 2 of x.csv"),
    ("x.csv", HEADER + '"a,1,2\n', "not valid CSV at line 2"),
    ("x.csv", "city,city,visits,price\n", "2 columns named city"),
    ("x.csv", "city,visits,cost\na,1,2\n", "The file lacks price"),
    ("x.csv", HEADER, "holds no requests"),
    ("x.csv", (HEADER + "São,1,2").encode("cp1252"), "not text in UTF-8"),
    ("x.csv", HEADER.encode("utf-16-le"), "not text in UTF-8"),
    ("x.xlsx", workbook(), "is a workbook"),
    ("x.json", second(price=None), "row 2 of x.json, price holds null"),
    ("x.json", second(city=7), "row 2 of x.json, city holds 7"),
    ("x.json", second(city={"b64": "?"}), "row 2 of x.json, city holds a b64 that is not"),
    ("x.json", second(visits=2**70), "visits holds a number that is too large"),
    ("x.json", second(price=[1, 2]), "row 2 of x.json, price has the shape [2]"),
    (
        "x.json",
        {"instances": [ROWS[0], {"city": "a", "visits": 1}]},
        "row 2 of x.json, price is missing",
    ),
    ("x.json", {"instances": [{**ROWS[0], "cost": 1}]}, "The file also has cost"),
    ("x.json", {"instances": ROWS, "signature_name": "other"}, "is for the signature other"),
    ("x.json", '{"instances": [{"a": 1, "a": 2}]}', "the field a twice"),
    ("x.jsonl", json.dumps(ROWS[0]) + "\n{'city': 1}", "not JSON at line 2, column 2"),
    ("x.json", "[" * 100_000, "nested too deeply"),
    ("x.tfrecord", framed([example(ROWS[0])] * 2)[:-1], "cut off in record 2 of x.tfrecord"),
    (
        "x.tfrecord",
        framed([example(ROWS[0])]).replace(b"NA", b"NO"),
        "damaged or cut off in record 1",
    ),
    ("warmup", framed([predict_log({"price": HUGE})]), "more than 256 MB in price in record 1"),
    ("x.parquet", "PAR1", "in no format that tfxla reads"),
]


@pytest.mark.parametrize(("name", "content", "said"), WRONG, ids=[it[2] for it in WRONG])
def test_a_wrong_file_is_named_with_its_row_and_field(name, content, said, tmp_path):
    with pytest.raises(TfxlaError) as refused:
        given(written(tmp_path, name, content))
    assert said in str(refused.value).replace(f"{tmp_path}/", "")


ROW = json.dumps(ROWS[0])
LONG = {
    "x.csv": (HEADER + "a,1,2\n" * 400_000).encode(),
    "x.jsonl": f"{ROW}\n".encode() * 100_000,
    "x.json": b'{"instances": [' + f"{ROW}, ".encode() * 100_000,
    "list.json": b"[" + f"{ROW}, ".encode() * 100_000,
    "x.tfrecord": framed([example(ROWS[0])]) * 100_000,
}


@pytest.mark.parametrize("name", LONG)
def test_a_huge_file_is_read_only_as_far_as_needed(name, tmp_path):
    found = given(written(tmp_path, name, LONG[name] + b"\xff damaged"))
    (samples,) = found.samples.values()
    assert sum(len(it.inputs["city"]) for it in samples) == limits.REQUEST_ROWS
    assert "only its start was used" in found.warnings[0]


def test_the_warm_up_file_is_the_default_unless_it_is_damaged(tmp_path):
    folder = shutil.copytree(exported("by_columns").folder, tmp_path / "model")
    ((sample,),) = given_samples([], folder, [intake("by_columns")], 1).samples.values()
    assert (sample.file, sample.inputs["city"].shape) == (str(folder / WARM_UP_FILE), (12, 1))
    (folder / WARM_UP_FILE).write_bytes((folder / WARM_UP_FILE).read_bytes()[:-3])
    found = given_samples([], folder, [intake("by_columns")], 1)
    assert not found.samples
    assert re.search("were not used.*record 1", found.warnings[0])


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ({"dtype": 1, "float_val": [1, 2]}, [1, 2, 2]),
        ({"dtype": 9}, [0, 0, 0]),
        ({"dtype": 19, "half_val": [0x3C00]}, [1, 1, 1]),
        ({"dtype": 14, "tensor_content": np.uint16([0x3F80, 0, 0xC000]).tobytes()}, [1, 0, -2]),
    ],
)
def test_a_stored_tensor_is_read_as_tensorflow_reads_it(stored, expected, tmp_path):
    tensor = TensorProto(**stored, tensor_shape={"dim": [{"size": 3}]}).SerializeToString()
    (request,) = records.read(io.BytesIO(framed([predict_log({"x": tensor})])), tmp_path).requests
    assert request.tensors["x"].tolist() == expected
