# SPDX-License-Identifier: Apache-2.0
import json
import re
import shlex

import pytest

from helpers import DEMO, REPOSITORY

pytest.importorskip("torch")


def test_the_tutorial_leads_to_tags_from_the_users_own_model(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in (tmp_path / "train", tmp_path / "test"):
        folder.mkdir()
        (folder / "events.root").symlink_to(DEMO)
    text, printed = (REPOSITORY / "docs/tutorial.md").read_text("utf-8"), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "toml":
            with (tmp_path / "mine.toml").open("a") as file:
                file.write(block)
            continue
        for line in block.splitlines():
            result = cli(*shlex.split(line)[1:])
            assert result.code == 0, result.err
            printed += result.out
    assert "JetTags (model my_jets)" in printed and "Warning" not in printed
    tagger = json.loads((tmp_path / "report.json").read_text())["taggers"]["JetTags"]
    assert tagger["jets"]["b"] == 12
