"""The manual's commands, files and links, taken from its Markdown."""

import functools
import re
import subprocess
import tomllib

import pytest
from harness import REPOSITORY
from harness.manual import anchors, blocks, links, pages, prose

PAGES = pages()
NUMBER = r"-?\d+(?:\.\d+)?"
# What a fragment of a rig or of a model is tried in.
RIGS = ["quarter-car", "full-car", "f16"]
MODEL = """format = 1
body.wheel = { mass = 9, centre = [0, 0, 1], inertia = 1 }
joint.loose = { type = "free", bodies = ["ground", "wheel"] }
body.chassis = { mass = 9, centre = [0, 0, 1], inertia = 1 }
body.lower_arm = { mass = 9, centre = [0, 0, 1], inertia = 1 }
joint.left_pivot = { type = "prismatic", bodies = ["ground", "chassis"], axis = [1, 0, 0] }
joint.right_pivot = { type = "prismatic", bodies = ["ground", "lower_arm"], axis = [1, 0, 0] }
"""
# A fragment may name what only its reader has. It may not have a wrong key or value.
MISSING_INPUT_ERROR = (
    r"^error: shown\.\S+ (cannot read|unknown signal|the rig has no tester|.* no UIO device)"
)
# Stand-ins for the reader's files.
FILES = {
    "car.model.toml": (REPOSITORY / "rigs/quarter-car.model.toml").read_text(),
    "car.dbc": """BU_: EPS ESP
BO_ 1 DiagRequest: 8 ESP
BO_ 2 ESP_1: 2 ESP
 SG_ ESP_1_BZ : 0|4@1+ (1,0) [0|15] "" EPS
 SG_ ESP_1_CHK : 8|8@1+ (1,0) [0|255] "" EPS
""",
}


def name(page):
    return str(page.relative_to(REPOSITORY))


def run(command, folder):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)


def settings(words):
    return [
        f"--set={value}" for key, value in zip(words, words[1:], strict=False) if key == "--set"
    ]


def made_testable(words):
    """A command as a test can run it: with no CAN hardware, no fixed port and no long wait."""
    if any("=can0" in word for word in words):
        return ["hardloop", "check", words[2], *settings(words)]
    words = [re.sub(r"^127\.0\.0\.1:\d+$", "127.0.0.1:0", word) for word in words]
    if words[1] == "run" and "free" not in words:
        words = " ".join(words).replace(" --for forever", "").split()
        return [*words, "--for=100ms", "--set=realtime.priority=0"]
    return words


def shows(output, line):
    """Whether the output has the line's words, and its numbers within a tenth."""
    parts = re.split(f"({NUMBER})", " ".join(line.split()))
    pattern = f"({NUMBER})".join(map(re.escape, parts[::2]))
    expected = pytest.approx([float(number) for number in parts[1::2]], rel=0.1)
    found = re.finditer(pattern, " ".join(output.split()))
    return any([float(number) for number in it.groups()] == expected for it in found)


def follow(steps, hardloop, folder):
    """Does what a reader does. A `text` block is part of what the command before it prints."""
    ran = 0
    for block, after in zip(steps, [*steps[1:], None], strict=True):
        if block.file:
            (folder / block.file).parent.mkdir(parents=True, exist_ok=True)
            (folder / block.file).write_text(block.text)
        shown = after.text if after and after.language == "text" else ""
        commands = [made_testable(words) for words in block.commands()]
        for words in commands:
            if words[:2] == ["hardloop", "check"] and (folder / words[2]).is_dir():
                (test,) = (folder / words[2]).glob("*.toml")
                words[2] = test
            result = run([hardloop if words[0] == "hardloop" else words[0], *words[1:]], folder)
            output, ran = result.stdout + result.stderr, ran + 1
            assert result.returncode == int(shown.startswith("FAIL")), f"{words}\n{output}"
        for line in shown.splitlines() if commands else []:
            assert shows(output, line), f"{line}\n{output}"
    assert ran >= 3


@pytest.mark.parametrize("page", ["README.md", "docs/first-test.md", "docs/first-sensor.md"])
def test_a_reader_can_follow(hardloop, tmp_path, page):
    follow(blocks(REPOSITORY / page), hardloop, tmp_path)


@pytest.mark.parametrize("page", ["docs/recordings.md", "docs/flight.md"])
def test_a_reader_can_follow_the_opening_of(hardloop, tmp_path, page):
    follow(blocks(REPOSITORY / page)[:1], hardloop, tmp_path)


def test_the_walks_workflow_runs_the_commands_that_it_has_shown():
    steps = blocks(REPOSITORY / "docs/first-test.md")
    shown = [" ".join(words) for block in steps for words in block.commands()]
    (workflow,) = [block.text for block in steps if block.language == "yaml"]
    _, build, test = re.findall(r"- run: (.*)", workflow)
    assert build in shown and test in shown


def test_a_workflow_brings_its_compilers_and_asks_nothing_of_the_runners_kernel():
    package = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["workspace"]["package"]
    files = [REPOSITORY / "docs/first-test.md", *REPOSITORY.glob("examples/*/github-workflow.yml")]
    assert len(files) == 3
    for text in (file.read_text() for file in files):
        assert f"container: rust:{package['rust-version']}-" in text
        assert "ubuntu-latest" not in text and "modprobe" not in text


@functools.cache
def help_of(hardloop, *command):
    result = run([hardloop, *command, "--help"], REPOSITORY)
    assert result.returncode == 0, result.stderr
    return result.stdout


def commands_of(page):
    spans = re.findall(r"`(hardloop [a-z][^`]*)`", prose(page))
    shown = [words for block in blocks(page) for words in block.commands()]
    return [words for words in shown + [it.split() for it in spans] if words[0] == "hardloop"]


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_each_command_has_its_options_and_each_rig_its_keys(hardloop, page):
    built_in = re.findall(r"^\S+", run([hardloop, "show"], REPOSITORY).stdout, re.M)
    for _, *words in commands_of(page):
        text, path = help_of(hardloop, words[0]), words[:1]
        for index, word in enumerate(words[1:], 1):
            if re.search(rf"^Commands:\n(  .*\n)*  {re.escape(word)} ", text, re.M):
                path = words[: index + 1]
                text += help_of(hardloop, *path)
                break
        for option in re.findall(r"(?<![\w-])--[a-z][a-z-]*", " ".join(words)):
            assert re.search(rf"{option}(?![\w-])", text), (words, option)
        if words[0] in ("run", "check", "bench") and set(words[1:2]) & set(built_in):
            result = run([hardloop, "check", words[1], *settings(words)], REPOSITORY)
            # A value in capitals stands for the reader's own.
            tolerated = r"cannot read|not a folder|--features zenoh|^error: --set \S+=[A-Z]+:"
            assert result.returncode == 0 or re.search(tolerated, result.stderr, re.M), (
                result.stderr
            )


def load_errors(hardloop, folder, text, earlier):
    """The error that the TOML gives in each place where it might belong, or "" if it loads."""
    if tomllib.loads(text).get("format"):
        rigs, model = [text], text
    else:
        bases = [*earlier, *RIGS]
        rigs = [f'format = 1\nextends = "{it}"\n{text}' for it in bases] + [f"format = 1\n{text}"]
        model = MODEL + text
    for file, content in {**FILES, "shown.model.toml": model}.items():
        (folder / file).write_text(content)
    trim = "trim = { altitude = 0, speed = 500 }" if '"aircraft"' in text else ""
    for rig in [*rigs, f'format = 1\n[plant.shown]\nmodel = "shown.model.toml"\n{trim}']:
        (folder / "shown.toml").write_text(rig)
        result = run([hardloop, "check", "shown.toml"], folder)
        yield re.search(r"^error: .*", result.stderr, re.M)[0] if result.returncode else ""


def is_acceptable(errors):
    return any(not error or re.search(MISSING_INPUT_ERROR, error) for error in errors)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_each_toml_snippet_loads_or_lacks_only_the_readers_own_files(hardloop, tmp_path, page):
    snippets = [it.text for it in blocks(page) if it.language == "toml" and not it.file]
    for text in snippets:
        # A fragment may add to the page's first.
        earlier = [it.name for it in tmp_path.glob("first.toml")]
        errors = list(load_errors(hardloop, tmp_path, text, earlier))
        assert is_acceptable(errors), "\n".join([text, *errors])
        if not earlier:
            head = "" if text.startswith("format") else "format = 1\n"
            (tmp_path / "first.toml").write_text(head + text)


@pytest.mark.parametrize(
    ("page", "right", "wrong"),
    [
        ("rigs", "frequency", "cutoff"),
        ("can", "timeout", "time_out"),
        ("models", "torque", "moment"),
        ("ecu-tests", '"drop"', '"lose"'),
    ],
)
def test_a_wrong_word_in_a_snippet_would_be_noticed(hardloop, tmp_path, page, right, wrong):
    text = next(it.text for it in blocks(REPOSITORY / f"docs/{page}.md") if it.language == "toml")
    assert not is_acceptable(load_errors(hardloop, tmp_path, text.replace(right, wrong), []))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_each_link_leads_somewhere(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_leads_to_every_page():
    listed = {REPOSITORY / link for link in links(REPOSITORY / "README.md")}
    assert set((REPOSITORY / "docs").glob("*.md")) <= listed
