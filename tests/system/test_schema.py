"""The JSON Schemas, against an independent validator and against the loader."""

import copy
import functools
import json
import operator
import re
import shutil
import subprocess
import tomllib

import pytest
from harness import REPOSITORY
from harness.debian import output_of
from jsonschema import Draft7Validator

# Far from every real name, so that the loader lists them all instead of suggesting one.
UNKNOWN_NAME = "qqqqqqqqqq"
# The loader takes these out before it checks a section's keys, so it may not list them.
SHARED_KEYS = {"enabled", "every", "thread", "at", "when", "after", "for"}
SUITESPARSE = {"klu", "umfpack", "cholmod"}
FILES = {
    "rig": ["rig.toml"],
    "model": ["mechanism.model.toml"],
    "aircraft": ["aircraft.model.toml", "rocket.model.toml"],
}


@pytest.fixture(scope="module")
def schemas(hardloop):
    return {kind: json.loads(output_of(hardloop, "schema", kind)) for kind in FILES}


def closed_tables(schema):
    """Every part of a schema that lists the keys of a table."""
    if "properties" in schema:
        yield schema
    inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", [])]
    for part in filter(None, [*inner, *schema.get("properties", {}).values()]):
        yield from closed_tables(part)


def test_the_schemas_are_valid_and_describe_every_key(schemas):
    for schema in schemas.values():
        Draft7Validator.check_schema(schema)
        keys = [key for table in closed_tables(schema) for key in table["properties"].values()]
        assert len(keys) > 50
        assert all(key["description"].endswith(".") for key in keys)


def test_the_manual_mentions_every_key(schemas):
    manual = "\n".join(page.read_text() for page in REPOSITORY.glob("docs/*.md"))
    code = " ".join(re.findall(r"```.*?```|`[^`\n]+`|\n {4}[^\n]+", manual, re.S))
    tables = [table for schema in schemas.values() for table in closed_tables(schema)]
    keys = {key for table in tables for key in table["properties"]}
    assert not keys - set(re.findall(r"\w+", code))


def test_every_built_in_and_example_file_is_valid(schemas):
    patterns = (
        "rigs/*.toml",
        "examples/*.toml",
        "benches/*.toml",
        "tests/system/every_table/*.toml",
    )
    names = output_of("git", "ls-files", *patterns, cwd=REPOSITORY).splitlines()
    assert len(names) > 40
    for name in names:
        document = tomllib.loads((REPOSITORY / name).read_text())
        if name.startswith("examples/own-block/"):
            del document["backlash"]
        if name.startswith("examples/own-port/"):
            del document["udp_box"]
        kind = "model" if name.endswith(".model.toml") else "rig"
        kind = document.get("type", kind)
        errors = Draft7Validator(schemas[kind]).iter_errors(document)
        assert [f"{name}: {error.json_path}: {error.message}" for error in errors] == []


@pytest.mark.parametrize(
    ("kind", "mistake"),
    [
        ("rig", "step = 1"),
        ("rig", "sensor.a.nosie = 1"),
        ("rig", "filter.a.kind = 'lowpass'"),
        ("rig", "bus.a.send.B.checksum.polly = 1"),
        ("model", "joint.a.type = 'hinge'"),
        ("model", "geometry.area = 1"),
        ("aircraft", "planar = true"),
    ],
)
def test_a_mistake_is_invalid(schemas, kind, mistake):
    validator = Draft7Validator(schemas[kind])
    minimal = {"format": 1} | ({"type": kind} if kind == "aircraft" else {})
    assert validator.is_valid(minimal) and not validator.is_valid({})
    assert not validator.is_valid(minimal | tomllib.loads(mistake))


def test_infinity_is_valid_as_editors_see_it(schemas):
    assert Draft7Validator(schemas["model"]).is_valid(
        {"format": 1, "road": {"a": {"y": [0, None]}}}
    )


def tables_in(value, schema, path=()):
    """The path of each table in a document, with the part of the schema that lists its keys."""
    for option in schema.get("anyOf", []):
        if Draft7Validator(option).is_valid(value):
            yield from tables_in(value, option, path)
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from tables_in(item, schema["items"], (*path, index))
    if isinstance(value, dict):
        if "properties" in schema:
            yield path, schema
        for key, item in value.items():
            if inner := schema.get("properties", {}).get(key, schema.get("additionalProperties")):
                yield from tables_in(item, inner, (*path, key))


def as_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {as_toml(item)}' for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    return json.dumps(value)


def shape_of(table):
    """What is the same in each copy of a table, as the schemas have no references."""
    return json.dumps(table["properties"])


def words_of(table):
    """The words that each key with a choice can be."""
    options = {key: shape.get("anyOf", [{}])[0] for key, shape in table["properties"].items()}
    return {key: set(option["enum"]) for key, option in options.items() if "enum" in option}


class Probe:
    """Asks the loader what it would take in one table of a file."""

    def __init__(self, hardloop, file, document, path):
        self.hardloop, self.file, self.document, self.path = hardloop, file, document, path
        own = functools.reduce(operator.getitem, path, document)
        self.table = {key: value for key, value in own.items() if key != "enabled"}

    def errors(self, table):
        document = copy.deepcopy(self.document)
        *parents, last = ("file", *self.path)
        holder = {"file": document}
        functools.reduce(operator.getitem, parents, holder)[last] = table
        original = self.file.read_text()
        lines = (f'"{key}" = {as_toml(value)}\n' for key, value in holder["file"].items())
        self.file.write_text("".join(lines))
        check = [self.hardloop, "check", self.file.with_name("rig.toml")]
        result = subprocess.run(check, text=True, capture_output=True)
        self.file.write_text(original)
        return result.stderr

    def choices(self, table):
        found = re.search(
            rf"unknown [\w ]+ `{UNKNOWN_NAME}`.*choose from: ([^\n;]*)", self.errors(table), re.S
        )
        return set(found[1].split(", ")) if found else set()

    def keys(self, words):
        """Which keys there are may depend on a `kind` or the like, so each of those is tried."""
        tables = [{}, self.table]
        for key in {"kind", "type", "shape", "method"} & words.keys():
            tables += [self.table | {key: word} for word in words[key]]
        return set().union(*(self.choices({UNKNOWN_NAME: 1} | table) for table in tables))


@pytest.mark.parametrize("kind", FILES)
def test_the_schema_has_the_loaders_keys_and_words_and_no_others(hardloop, schemas, kind, tmp_path):
    folder = shutil.copytree(REPOSITORY / "tests/system/every_table", tmp_path / "rig")
    shutil.copy(REPOSITORY / "rigs/f16.model.toml", folder / "aircraft.model.toml")
    shutil.copy(REPOSITORY / "rigs/suspension.dbc", folder)
    output_of(hardloop, "check", folder / "rig.toml")

    # For each shape: where it was probed, and what the loader listed.
    places, keys, words = {}, {}, {}
    for name in FILES[kind]:
        document = tomllib.loads((folder / name).read_text())
        for path, table in tables_in(document, schemas[kind]):
            probe = Probe(hardloop, folder / name, document, path)
            places[shape_of(table)] = probe
            keys.setdefault(shape_of(table), set()).update(probe.keys(words_of(table)))
            for key in words_of(table):
                listed = probe.choices(probe.table | {key: UNKNOWN_NAME})
                words.setdefault((shape_of(table), key), set()).update(listed)

    faults = []
    for table in closed_tables(schemas[kind]):
        known = set(table["properties"])
        if not keys.get(shape_of(table)):
            faults.append(f"every_table needs a table that takes {sorted(known)}")
            continue
        probe, listed = places[shape_of(table)], keys[shape_of(table)]
        place = ".".join(map(str, probe.path))
        faults += [f"{place}: the schema lacks `{key}`" for key in listed - known]
        for key in known - listed:
            if key not in SHARED_KEYS or "unknown key" in probe.errors(probe.table | {key: 1}):
                faults.append(f"{place}: the loader does not take `{key}`")
        for key, allowed in words_of(table).items():
            if differing := (allowed ^ words[shape_of(table), key]) - SUITESPARSE:
                faults.append(f"{place}.{key}: only one side has {sorted(differing)}")
    assert not faults, "\n".join(faults)
