import codecs
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from farm.config.inventory import load_inventory
from farm.config.inventory_edits import InventoryFile, editing
from farm.model.device import Device
from farm.model.errors import UserError

PHONE = Device(transport="adb", serial="0123456")
NEW = 'new: {transport: adb, serial: "0123456"}'
STYLES = {
    "lines": "# 机架 😀\ndevices:  # all\n  a:   {transport: adb, serial: 12e45678}  # ours\n\n# end\n",
    "blocks": "devices:\n    a:\n        transport: local\n"
    "        tags:\n        - x  # why\n        - 'no'\n",
    "unended": "---\ndevices:\n  a: {transport: local, tags: [x]}",
    "flow": "devices: {a: {transport: local, tags: [x, z,]}, b: {transport: adb, serial: B}} # two\n",
    "long flow": "devices: {\n  b: {transport: adb, serial: B},  # b, c\n  a: {transport: local}  # a\n}\n",
    "spare comma": "devices: {\n  a: {transport: local},  # a\n}\n...\n",
    "script": "devices:\n  a:\n    transport: local\n    power_cycle: |\n      off\n      # on\n\n# end\n",
    "merge": "devices:\n  b: &b {transport: ssh, host: b}\n  a:\n    <<: *b\n    host: a\n    tags: [x]\n",
    "empty value": "devices:\n  a:\n    transport: local\n    worker:\n# end\n",
}


def opened(text):
    return InventoryFile(Path("inventory.yaml"), text.encode())


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("style", STYLES)
def test_an_edit_that_is_undone_leaves_the_same_bytes(style, newline):
    text = STYLES[style].replace("\n", newline)
    file = opened(text)
    tags = file.devices["a"].tags
    file.add("new", PHONE)
    file.set_tags("a", [*tags, "on", "5"])
    assert list(file.devices)[-1] == "new"
    assert yaml.safe_load(file.content)["devices"]["a"]["tags"] == [*tags, "on", "5"]
    assert b"\n" not in file.content.replace(newline.encode(), b"")
    file.set_tags("a", tags)
    file.remove("new")
    assert file.content.decode() == text


@pytest.mark.parametrize("style", STYLES)
def test_any_device_can_be_removed_and_another_added(style):
    file = opened(STYLES[style])
    for name in sorted(file.devices):
        file.remove(name)
    file.add("new", PHONE)
    assert opened(file.content.decode()).devices == {"new": PHONE}
    assert (b"# end" in file.content) == ("# end" in STYLES[style])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"devices:\n  {NEW}\n"),
        ("# mine", f"# mine\ndevices:\n  {NEW}\n"),
        ("devices:  # none\n# end\n", f"devices:  # none\n  {NEW}\n# end\n"),
        ("devices: {}\n", f"devices:\n  {NEW}\n"),
        ("devices: null\n", f"devices:\n  {NEW}\n"),
        (STYLES["lines"], STYLES["lines"].replace("ours\n", f"ours\n  {NEW}\n")),
        (
            STYLES["blocks"] + "        # port: 1\n",
            STYLES["blocks"]
            + '        # port: 1\n    new:\n        transport: adb\n        serial: "0123456"\n',
        ),
    ],
)
def test_a_new_entry_is_written_like_the_one_before(before, after):
    file = opened(before)
    file.add("new", PHONE)
    assert file.content.decode() == after


def test_a_tag_goes_with_its_own_comment_only():
    file = opened(STYLES["blocks"])
    file.set_tags("a", ["x", "big"])
    assert file.content.decode() == STYLES["blocks"].replace("'no'", "big")


def test_shared_tags_change_for_one_device_only():
    file = opened(
        "devices:\n  a: &a {transport: local, tags: &t [x]}\n  b: *a\n  c: {<<: *a}\n"
        "  d: {transport: local, tags: *t}\n  e: {transport: local, tags: x}\n"
    )
    for name, tags in {"b": ["x", "y"], "c": [], "d": ["z"], "e": ["x", "w"]}.items():
        file.set_tags(name, tags)
    tags = [entry["tags"] for entry in yaml.safe_load(file.content)["devices"].values()]
    assert tags == [["x"], ["x", "y"], [], ["z"], ["x", "w"]]


@pytest.mark.parametrize("edit", [lambda file: file.remove("a"), lambda file: file.set_tags("a", ["y"])])
def test_an_edit_that_would_change_another_device_is_refused(edit, tmp_path):
    path, text = tmp_path / "i.yaml", "devices:\n  a: &a {transport: local}\n  b: {<<: *a, worker: w}\n"
    path.write_text(text)
    with pytest.raises(UserError, match=r"i\.yaml:2: .*Nothing was changed"), editing(path) as file:
        edit(file)
    assert path.read_text() == text


@given(
    st.text(min_size=1).map(str.strip).filter(bool) | st.sampled_from(["${HOME}", "~", "No", "a, b", "1e3"])
)
def test_any_text_comes_back_as_it_was_given(text):
    file, entry = opened(STYLES["lines"]), Device(transport="adb", serial=text, tags=(text,))
    file.add("new", entry)
    assert opened(file.content.decode()).devices["new"] == entry


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_a_file_keeps_its_encoding_its_mode_and_the_link_to_it(mark, encoding, tmp_path):
    real, link = tmp_path / "real.yaml", tmp_path / "link.yaml"
    real.write_bytes(mark + STYLES["lines"].encode(encoding))
    real.chmod(0o640)
    link.symlink_to(real.name)
    with editing(link) as file:
        file.add("new", PHONE)
    assert real.read_bytes() == mark + STYLES["lines"].replace("ours\n", f"ours\n  {NEW}\n").encode(encoding)
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert link.is_symlink()
    assert sorted(tmp_path.iterdir()) == [link, real]


def test_edits_at_the_same_time_are_all_kept(tmp_path):
    def add(number):
        with editing(tmp_path / "i.yaml") as file:
            file.add(f"p{number}", Device(transport="adb", serial=str(number)))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(16)))
    assert set(load_inventory(tmp_path / "i.yaml")) == {f"p{number}" for number in range(16)}


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "i.yaml"
    path.write_text(STYLES["blocks"])
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(UserError, match="cannot be written: No space"), editing(path) as file:
        file.add("new", PHONE)
    assert [each.read_text() for each in tmp_path.iterdir()] == [STYLES["blocks"]]
